"""Makes the tables and items that writer-vectors.json describes."""

import base64
import json
from dataclasses import dataclass

from local_server import TESTS, key_schema, noise

VECTORS = json.loads((TESTS / "writer-vectors.json").read_text("utf-8"))


@dataclass(frozen=True)
class Case:
    recipe: dict
    table: str
    bucket: str | None
    keep: list
    item: dict
    # The key as the table spells it.
    key: dict


def make_case(name):
    recipe = VECTORS["cases"][name]
    key = recipe.get("key", {"pk": {"S": name}, "sk": {"S": "a"}})
    attributes = key | recipe.get("item", {})
    for group in recipe.get("many", []):
        attributes |= {f"{group['prefix']}{number:04}": group["value"] for number in range(group["count"])}
    return Case(
        recipe=recipe,
        table=recipe.get("table", "plain"),
        bucket="work" if recipe.get("bucket", True) else None,
        keep=recipe.get("keep", []),
        item=make_item(attributes),
        key=make_item(recipe.get("stored_key", key)),
    )


def make_item(recipes):
    return {name: make_value(recipe, name) for name, recipe in recipes.items()}


def make_value(recipe, seed):
    if "nest" in recipe:
        value = make_value(recipe["value"], seed)
        for _ in range(recipe["nest"]):
            value = {"L": [value]}
        return value
    ((kind, content),) = recipe.items()
    match kind:
        case "S":
            content = make_text(content, seed)
        case "B":
            content = base64.b64decode(content) if isinstance(content, str) else noise(seed, content["noise"])
        case "BS":
            content = [base64.b64decode(member) for member in content]
        case "L":
            content = [make_value(element, seed) for element in content]
        case "M":
            content = {name: make_value(entry, seed) for name, entry in content.items()}
    return {kind: content}


def make_text(recipe, seed=""):
    if isinstance(recipe, str):
        return recipe
    if "join" in recipe:
        return "".join(make_text(piece, seed) for piece in recipe["join"])
    if "hex_noise" in recipe:
        return noise(seed, recipe["hex_noise"] // 2).hex()
    times = recipe["length"] // len(recipe["repeat"]) + 1
    return (recipe["repeat"] * times)[: recipe["length"]]


def make_table(server, name, recipe):
    indexes = {}
    for scope, parameter in [("local", "LocalSecondaryIndexes"), ("global", "GlobalSecondaryIndexes")]:
        if scope in recipe:
            indexes[parameter] = [make_index(index) for index in recipe[scope]]
    server.create_table(name, recipe["keys"], recipe.get("attributes"), **indexes)
    if "ttl" in recipe:
        ttl = {"Enabled": True, "AttributeName": recipe["ttl"]}
        server.dynamodb.update_time_to_live(TableName=name, TimeToLiveSpecification=ttl)


def make_index(recipe):
    projection = {"ProjectionType": "ALL"}
    if "projects" in recipe:
        projection = {"ProjectionType": "INCLUDE", "NonKeyAttributes": recipe["projects"]}
    return {"IndexName": f"by-{recipe['keys'][-1]}", "KeySchema": key_schema(recipe["keys"]), "Projection": projection}
