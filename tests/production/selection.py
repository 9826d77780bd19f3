"""The pytest plugin that says which tests run on which cluster, and which only as slow tests."""

from fnmatch import fnmatchcase
from itertools import product

import pytest

from tests.cluster import distribution
from tests.cluster.engines.fixtures import KIND
from tests.cluster.fixtures import needs_hadoop

# These ordinary tests join the suite there. They lean most on Hadoop's logs, flags and commands.
SAMPLE = [
    "tests/cli/test_doctor.py::test_on_yarn",
    "tests/engines/hadoop/test_failures.py::*",
    "tests/engines/hadoop/test_results.py::test_the_answer_is_the_embedded_engines",
    "tests/engines/hadoop/test_results.py::test_retried_and_killed_attempts_*",
    "tests/engines/hadoop/test_results.py::test_total_order_*",
    "tests/engines/hadoop/test_shipping.py::test_a_missing_interpreter",
    "tests/storage/*::test_a_file_that_is_being_*",
    "tests/storage/*::test_a_file_of_whole_blocks_*",
    "tests/storage/*::test_nor_does_the_shell_read_one_short",
    "tests/storage/*::test_a_job_refuses_an_input_that_is_being_written*",
    "tests/streaming/*_on_yarn",
    "tests/streaming/test_jobs.py::*",
]
# These are slow on Hadoop, and cover a rare case or a path that a quicker test also takes. Those
# that take `site` stay ordinary tests on the other engines.
SLOW_ON_HADOOP = [
    "tests/behaviour/test_badfiles.py::test_damaged_files_of_every_kind_*",
    "tests/behaviour/test_batches.py::test_every_format_gives_*",
    "tests/behaviour/test_compressed.py::test_a_gzip_file_too_large_to_measure_*",
    "tests/behaviour/test_dfs.py::test_on_yarn_the_clients_disk_*",
    "tests/behaviour/test_dfs.py::test_partitioned_collectors*",
    "tests/behaviour/test_dfs.py::test_so_does_one_on_yarn",
    "tests/behaviour/test_failures.py::test_a_mistake_is_an_error_*-shown[1-5]?",
    "tests/behaviour/test_folders.py::test_hive_style_folders_*",
    "tests/behaviour/test_formats.py::test_each_format_is_written_*-[sjc]*",
    "tests/behaviour/test_formats.py::test_parquet_parts_are_given_one_schema*",
    "tests/behaviour/test_inputs.py::test_small_tables_that_are_read_*",
    "tests/behaviour/test_join.py::test_a_key_that_is_hot_on_both_sides_*",
    "tests/behaviour/test_resuming.py::test_on_yarn_the_tasks_of_a_map_only_job_are_kept",
    "tests/behaviour/test_resuming.py::test_validateoutput_may_keep_*",
    "tests/behaviour/test_scripts.py::test_a_job_runs_wherever_*-[gh-]*",
    "tests/behaviour/test_secondsort.py::*-True?",
    "tests/behaviour/test_state.py::test_the_idioms_hold_on_every_engine*",
    "tests/behaviour/test_threads.py::test_[at]*_threads*",
    "tests/behaviour/test_totalorder.py::test_skewed_gzipped_input_*",
    "tests/engines/hadoop/test_failures.py::test_a_container_killed_for_memory_*",
    "tests/engines/hadoop/test_failures.py::test_a_hung_task_is_timed_out",
    "tests/engines/hadoop/test_failures.py::test_a_quiet_log_leaves_*unset*",
    "tests/engines/hadoop/test_failures.py::test_a_signal_kills_the_application?15?",
    "tests/engines/hadoop/test_failures.py::test_an_application_killed_from_outside",
    "tests/engines/hadoop/test_failures.py::test_an_os_error_is_tried_as_often_*",
    "tests/engines/hadoop/test_failures.py::test_silent_computing_outlasts_the_timeout",
    "tests/engines/hadoop/test_results.py::test_a_job_outlasts_a_time_*",
    "tests/engines/hadoop/test_results.py::test_total_order_*",
    "tests/engines/hadoop/test_setups.py::test_yarn_with_the_local_disk_*",
    "tests/engines/hadoop/test_shipping.py::test_a_node_of_another_platform",
    "tests/engines/hadoop/test_shipping.py::test_an_archive_that_is_missing_*",
    "tests/engines/hadoop/test_shipping.py::test_racing_clients_upload_*",
    "tests/hadut/test_pipes.py::test_runner_with_a_working_directory",
    "tests/optimizer/test_explain.py::test_integers_after_another_tasks_float_*",
    "tests/storage/test_hdfs_faults.py::test_a_repeated_create_leaves_*closed?",
    "tests/streaming/test_examples.py::test_mileage_*",
    "tests/streaming/test_jobs.py::test_in_the_middle_of_a_chain_*",
    "tests/tables/test_kept_types.py::test_on_each_engine_and_through_a_chain*",
    "tests/tables/test_overwrite.py::test_side_outputs_have_their_own_formats_*",
    "tests/test_corpus_example.py::*",
    "tests/test_daily_example.py::*",
    "tests/test_examples.py::*",
]
# Of the tests that take `site`, only these are ordinary tests on Spark.
SPARK_SAMPLE = [
    "tests/behaviour/test_chains.py::test_a_diamond_*",
    "tests/behaviour/test_dfs.py::test_only_the_winning_attempt_counts*",
    "tests/behaviour/test_failures.py::test_a_death_or_an_os_error_*",
    "tests/behaviour/test_failures.py::test_an_error_in_map_*",
    "tests/behaviour/test_formats.py::test_one_job_reads_every_format_and_codec*",
    "tests/behaviour/test_join.py::test_each_side_has_its_own_format*",
    "tests/behaviour/test_model.py::test_a_task_has_a_world_of_its_own*",
    "tests/behaviour/test_model.py::test_results_are_lists_*",
    "tests/behaviour/test_model.py::test_word_count_*",
    "tests/behaviour/test_totalorder.py::test_presorted_input_*",
    "tests/streaming/test_jobs.py::test_a_combiner_runs_*",
]
# These use no Hadoop, so one run of them is enough.
WITHOUT_HADOOP = [
    "tests/storage/*::test_on_s3_at_every_request*",
    "tests/cluster/test_machines.py::*",
    "tests/tables/test_spark.py::*",
    "tests/storage/test_clouds.py::*",
]
# These are marks for tests that were written for the newest Hadoop, on one machine.
MARKS = {
    "tests/streaming/test_jobs.py::*_on_yarn": ("one_machine", "its script runs sys.executable"),
    "tests/engines/*::test_ten_thousand_files_on_hdfs": ("hadoop3", "its -put has no -t"),
}


def pytest_configure(config):
    config.addinivalue_line("markers", "hadoop3(reason): needs something that Hadoop 2 lacks")
    config.addinivalue_line("markers", "one_machine(reason): its `yarn` shares the client's files")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item, pattern in product(items, MARKS):
        if _matches(item, [pattern]):
            name, reason = MARKS[pattern]
            item.add_marker(getattr(pytest.mark, name)(reason))
    if KIND:
        for item in items:
            if "site" in item.fixturenames and not _is_ordinary_on_the_engine(item):
                item.add_marker(pytest.mark.production)
    elif distribution.chosen_version() == distribution.NEWEST:
        for item in items:
            if needs_hadoop(item) and _matches(item, SLOW_ON_HADOOP):
                item.add_marker(pytest.mark.production)
    else:
        if config.args_source != config.ArgsSource.ARGS:
            _refuse_stale_patterns(items)
        items[:] = [item for item in items if not _matches(item, WITHOUT_HADOOP)]
        for item in items:
            uses_hadoop = needs_hadoop(item)
            if uses_hadoop and _matches(item, SAMPLE):
                item.add_marker(pytest.mark.production)
            if mark := item.get_closest_marker("hadoop3"):
                item.add_marker(pytest.mark.skip(f"Not on Hadoop 2: {mark.args[0]}"))
    return (yield)


def _is_ordinary_on_the_engine(item):
    return (
        _matches(item, SPARK_SAMPLE) if KIND.startswith("spark") else "s3" not in item.fixturenames
    )


def _matches(item, patterns):
    return any(fnmatchcase(item.nodeid, pattern) for pattern in patterns)


def _refuse_stale_patterns(items):
    """A test that has been renamed would otherwise leave the sample unnoticed."""
    for pattern in [*SAMPLE, *SLOW_ON_HADOOP, *SPARK_SAMPLE, *WITHOUT_HADOOP, *MARKS]:
        if not any(_matches(item, [pattern]) for item in items):
            raise pytest.UsageError(f"{pattern}, in {__file__}, matches no test")
