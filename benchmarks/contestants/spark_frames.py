"""`words` and `trips` on Spark's DataFrames, with no Python for any record."""

from pyspark.sql import Window
from pyspark.sql import functions as f


def words(session, source):
    each = session.read.text(source).select(f.explode(f.split("value", " ")).alias("word"))
    return each.groupBy("word").count()


def trips(session, source):
    rows = session.read.csv(source, "rider string, day string, minutes int, cents int", sep="\t")
    # Spark keeps only the first three of such a window, before its shuffle too.
    ranking = ["cents", "minutes", "day"]
    window = Window.partitionBy("rider").orderBy(*map(f.desc, ranking))
    best = rows.withColumn("rank", f.row_number().over(window)).where("rank <= 3")
    top = best.groupBy("rider").agg(f.sort_array(f.collect_list(f.struct(*ranking))).alias("top"))
    texts = f.transform("top", lambda t: f.format_string('[%d,%d,"%s"]', t.cents, t.minutes, t.day))
    return top.select("rider", f.format_string("[%s]", f.array_join(texts, ",")))


def run(session, name, source, target):
    pairs = {"words": words, "trips": trips}[name](session, source).toDF("key", "value")
    pairs.select(f.concat_ws("\t", "key", "value")).write.text(target)
