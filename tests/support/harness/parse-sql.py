"""Prints, as JSON, the statements of a JSON file that sqlglot refuses: parse-sql.py DIALECT FILE."""

import json
import sys

import sqlglot

dialect, path = sys.argv[1:]


def error_of(sql):
    try:
        trees = sqlglot.parse(sql, read=dialect)
    except sqlglot.errors.SqlglotError as error:
        return str(error)
    # What it does not understand, it passes through as a command.
    return "not understood" if any(tree and tree.find(sqlglot.exp.Command) for tree in trees) else None


with open(path, encoding="utf-8") as file:
    errors = [(sql, error_of(sql)) for sql in json.load(file)]
print(json.dumps([{"sql": sql, "error": error} for sql, error in errors if error]))
