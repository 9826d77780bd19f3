"""The engine for Spark, Dask, Ray, Slurm and any `Executor`. It shuffles through shared storage.

The cluster only decides where and when each *order* runs. An order is a few bytes that name a task
or a probe, and its answer is a report or a failure.

In the client:
    engine       keeps the scratch, and writes each stage to it
    follower     sees a stage's orders through, and retries them
    adapters/    hand orders to each kind of cluster
    nodes        starts agents and asks them questions, shipping Happy if it must and can
    reach        learns which of the client's paths the nodes have

On a node:
    stub         runs in the cluster's own worker, and only passes orders to an agent
    agent        is Happy's process for one slot, and lasts for one run
    attempts     runs a task there, through a launcher as on every engine
    courier      posts the task's progress, and what it prints, to the stage's mailbox

orders has the plain data that passes between them.
"""
