"""The suite `vector` in DuckDB's SQL: duckdb_jobs.py JOB INPUT OUTPUT"""

import os
import sys

import duckdb

QUERIES = {
    "words": """
        SELECT word, count(*) FROM (
            SELECT unnest(string_split(line, ' ')) AS word
            FROM read_csv($files, columns = {'line': 'VARCHAR'}, auto_detect = false,
                          header = false, delim = '\t', quote = '', escape = '')
        ) GROUP BY word""",
    "sum": "SELECT rider, sum(cents) FROM read_parquet($files) GROUP BY rider",
}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    query = QUERIES[name.removeprefix("vector").removeprefix("plain")]
    os.mkdir(target)
    duckdb.execute(
        f"COPY ({query}) TO $part (FORMAT csv, DELIMITER '\t', HEADER false)",
        {"files": f"{source}/part-*", "part": f"{target}/part-00000"},
    )
