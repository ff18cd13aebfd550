"""Evaluates a template's conditions and parameters, for the properties that the emulator drops."""

ABSENT = object()


def evaluated(template, **given):
    """Gives the properties of each resource that a stack with those parameters and pseudo parameters would have."""
    values = {"AWS::NoValue": ABSENT, "AWS::Partition": "aws"} | given
    for name, parameter in template["Parameters"].items():
        text = str(given.get(name, parameter["Default"]))
        values[name] = text.split(",") if parameter["Type"] == "CommaDelimitedList" else text

    def evaluate(node):
        match node:
            case {"Ref": name} if name in values:
                return values[name]
            case {"Condition": str(name)}:
                return evaluate(template["Conditions"][name])
            case {"Fn::If": [name, if_so, if_not]}:
                return evaluate(if_so if evaluate({"Condition": name}) else if_not)
            case {"Fn::Equals": [left, right]}:
                return evaluate(left) == evaluate(right)
            case {"Fn::Not": [operand]}:
                return not evaluate(operand)
            case {"Fn::And": operands}:
                return all(evaluate(operands))
            case {"Fn::Or": operands}:
                return any(evaluate(operands))
            case {"Fn::Join": [separator, parts]}:
                return separator.join(evaluate(parts))
            case {"Fn::Select": [index, choices]}:
                return evaluate(choices)[index]
            case dict():
                return {key: value for key, it in node.items() if (value := evaluate(it)) is not ABSENT}
            case list():
                return [value for it in node if (value := evaluate(it)) is not ABSENT]
        return node

    return {
        name: evaluate(resource.get("Properties", {}))
        for name, resource in template["Resources"].items()
        if "Condition" not in resource or evaluate({"Condition": resource["Condition"]})
    }
