"""Elastic's parser. Reads {columns, queries}, and writes each query's errors, fields and texts.

With no question it writes the words of the grammar.
"""

import json
import sys

if __name__ == "__main__":
    import esql
    from esql.grammar_registry import get_grammar_module

    def judge(query, schema):
        try:
            with schema:
                tree = esql.parse_query(query)
        except esql.EsqlError as error:
            return {"errors": [str(error)], "columns": [], "texts": []}
        literals = (node.value for node in tree if isinstance(node, esql.ast.Literal))
        return {
            "errors": [],
            "columns": sorted(esql.get_field_names(tree)),
            "texts": [value for value in literals if isinstance(value, str)],
        }

    if question := json.load(sys.stdin):
        schema = esql.Schema({name: {"type": kind} for name, kind in question["columns"].items()})
        answer = [judge(query, schema) for query in question["queries"]]
    else:
        answer = [word.strip("'") for word in get_grammar_module(None).lexer_cls.literalNames]
    json.dump(answer, sys.stdout)
