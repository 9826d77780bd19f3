"""`words` and `trips` on Spark's DataFrames, with no Python for any record."""

from pyspark.sql import functions as f


def words(session, source):
    each = session.read.text(source).select(f.explode(f.split("value", " ")).alias("word"))
    return each.groupBy("word").count()


def trips(session, source):
    rows = session.read.csv(source, "rider string, day string, minutes int, cents int", sep="\t")
    trip = f.struct("cents", "minutes", "day")
    top = rows.groupBy("rider").agg(f.sort_array(f.max_by(trip, trip, 3)).alias("top"))
    texts = f.transform("top", lambda t: f.format_string('[%d,%d,"%s"]', t.cents, t.minutes, t.day))
    return top.select("rider", f.format_string("[%s]", f.array_join(texts, ",")))


def run(session, name, source, target):
    pairs = {"words": words, "trips": trips}[name](session, source).toDF("key", "value")
    pairs.select(f.concat_ws("\t", "key", "value")).write.text(target)
