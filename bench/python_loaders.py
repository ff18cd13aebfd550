"""Loads a CSV file in the two usual Python ways: python_loaders.py boto3|awswrangler FILE TABLE"""

import csv
import sys


def with_boto3(path: str, table: str) -> None:
    import boto3

    with open(path, newline="") as file, boto3.resource("dynamodb").Table(table).batch_writer() as writer:
        for row in csv.DictReader(file):
            writer.put_item(Item=row)


def with_awswrangler(path: str, table: str) -> None:
    import awswrangler

    awswrangler.dynamodb.put_csv(path=path, table_name=table)


if __name__ == "__main__":
    # Each imports only its own library, as start-up counts toward its time.
    {"boto3": with_boto3, "awswrangler": with_awswrangler}[sys.argv[1]](*sys.argv[2:])
