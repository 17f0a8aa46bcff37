"""Prints a table's rows by id, as Google's Python client reads them. Usage: read_back.py URL PROJECT TABLE."""

import base64
import decimal
import json
import sys

from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery


def spell(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return format(value, "f") if isinstance(value, decimal.Decimal) else value.isoformat().replace("+00:00", "Z")


url, project, table = sys.argv[1:]
client = bigquery.Client(project, AnonymousCredentials(), client_options={"api_endpoint": url})
text = json.dumps(sorted(map(dict, client.list_rows(table)), key=lambda row: row["id"]), default=spell)
print(json.dumps(json.loads(text, parse_constant=str)))
