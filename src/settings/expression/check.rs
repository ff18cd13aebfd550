//! Turns what sqlparser has read into Riffle's own tree, and finds the mistakes that need no record to show.

use bigdecimal::BigDecimal;
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CaseWhen, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, InTarget,
    Subscript, UnaryOperator, ValueWithSpan,
};
use sqlparser::tokenizer::Location;

use super::function::Function;
use super::literal;
use super::mistake::Mistake;
use super::syntax::{MAX_DEPTH, too_deep};
use super::tree::{Comparison, Constant, Logic, Node, Operator, Path, Step};
use super::typed::{Typed, check_comparable, unify};
use super::types::Type;

type Checked<T = Typed> = Result<T, Mistake>;

/// What an expression asks of a file's columns.
#[derive(Debug, Default)]
pub(super) struct Names {
    pub(super) columns: Vec<String>,
    pub(super) quoted: Vec<String>,
    pub(super) ordered: Vec<[Vec<String>; 2]>,
}

pub(super) fn check(parsed: &Expr, wanted: Type) -> Checked<(Node, Names)> {
    let mut checker = Checker { names: Names::default(), depth: 0, place: Location::empty() };
    let root = checker.node_as(parsed, wanted)?;
    Ok((root, checker.names))
}

struct Checker {
    names: Names,
    depth: usize,
    /// The place of the last name or constant, near which a mistake with no place of its own lies.
    place: Location,
}

impl Checker {
    fn mistake(&self, problem: impl Into<String>) -> Mistake {
        Mistake::at(self.place, problem)
    }

    fn typed(&self, node: Node, kind: Type) -> Typed {
        Typed { node, kind, place: self.place }
    }

    fn condition(&self, logic: Logic, is_negated: bool) -> Typed {
        let logic = if is_negated { Logic::Not(Box::new(Node::Logic(logic))) } else { logic };
        self.typed(Node::Logic(logic), Type::Boolean)
    }

    fn node_as(&mut self, parsed: &Expr, wanted: Type) -> Checked<Node> {
        self.check(parsed)?.into_node_of(wanted)
    }

    fn check_all<'a>(&mut self, parsed: impl IntoIterator<Item = &'a Expr>) -> Checked<Vec<Typed>> {
        parsed.into_iter().map(|parsed| self.check(parsed)).collect()
    }

    fn check(&mut self, parsed: &Expr) -> Checked {
        // The parser's own limit does not count a chain such as `a + b + c`, which is as deep as it is long.
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let checked = self.check_by_kind(parsed);
        self.depth -= 1;
        checked
    }

    fn check_by_kind(&mut self, parsed: &Expr) -> Checked {
        match parsed {
            Expr::Nested(inner) => self.check(inner),
            Expr::Value(value) => self.constant(value),
            Expr::Identifier(name) => Ok(self.column(name, Vec::new())),
            Expr::CompoundIdentifier(names) if let [name, keys @ ..] = names.as_slice() => {
                Ok(self.column(name, keys.iter().map(|key| Step::Key(key.value.clone())).collect()))
            }
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::UnaryOp { op, expr } => self.unary(op, expr),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::IsNull(value) | Expr::IsNotNull(value) => {
                let logic = Logic::IsNull(Box::new(self.check(value)?.node));
                Ok(self.condition(logic, matches!(parsed, Expr::IsNotNull(_))))
            }
            Expr::IsTrue(value) | Expr::IsNotTrue(value) | Expr::IsFalse(value) | Expr::IsNotFalse(value) => {
                let truth = matches!(parsed, Expr::IsTrue(_) | Expr::IsNotTrue(_));
                let logic = Logic::Is(Box::new(self.node_as(value, Type::Boolean)?), truth);
                Ok(self.condition(logic, matches!(parsed, Expr::IsNotTrue(_) | Expr::IsNotFalse(_))))
            }
            Expr::In { expr, target: InTarget::List(options), negated, .. } => self.is_in(expr, options, *negated),
            Expr::Between { expr, negated, low, high } => self.between([expr, low, high], *negated),
            Expr::Like { negated, expr, pattern, escape_char, .. } => {
                self.like(expr, pattern, escape_char.as_deref(), *negated)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Function(call) => self.call(call),
            Expr::Array(_) | Expr::Tuple(_) | Expr::In { .. } => {
                Err(self.mistake("a list can only follow IN, in round brackets, as in country IN ('NO', 'SE')"))
            }
            _ => Err(self.mistake("the syntax is not part of the language")),
        }
    }

    fn constant(&mut self, ValueWithSpan { value, span }: &ValueWithSpan) -> Checked {
        self.place = span.start;
        let (constant, kind) = match value {
            ast::Value::Null => (Constant::Null, Type::Any),
            ast::Value::Boolean(truth) => (Constant::Boolean(*truth), Type::Boolean),
            ast::Value::SingleQuotedString(text) => (Constant::Text(text.clone()), Type::Text),
            ast::Value::Number(digits, _) => {
                (Constant::Number(literal::number(digits).map_err(|why| self.mistake(why))?), Type::Number)
            }
            _ => return Err(self.mistake("the constant is not part of the language")),
        };
        Ok(self.typed(Node::Constant(constant), kind))
    }

    fn column(&mut self, name: &Ident, steps: Vec<Step>) -> Typed {
        self.place = name.span.start;
        let add_key = |path: String, step: &Step| match step {
            Step::Key(key) => Some(format!("{path}.{key}")),
            Step::Index(_) => None,
        };
        let has_dots = !steps.is_empty() && !name.value.contains('.');
        let dotted = steps.iter().try_fold(name.value.clone(), add_key).filter(|_| has_dots);
        let path = Path { column: name.value.clone(), steps, dotted };
        self.names.columns.push(path.name().to_owned());
        self.names.quoted.extend(name.quote_style.map(|_| name.value.clone()));
        self.typed(Node::Column(path), Type::Any)
    }

    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Checked {
        let steps = chain.iter().map(|access| self.step(access)).collect::<Checked<_>>()?;
        if let Expr::Identifier(name) = root {
            return Ok(self.column(name, steps));
        }
        let container = self.node_as(root, Type::List)?;
        Ok(self.typed(Node::Inside(Box::new(container), steps), Type::Any))
    }

    fn step(&mut self, access: &AccessExpr) -> Checked<Step> {
        let step = match access {
            AccessExpr::Dot(Expr::Identifier(key)) => Some(Step::Key(key.value.clone())),
            AccessExpr::Subscript(Subscript::Index { index }) => {
                // Checking the index gives a mistake its place.
                self.check(index)?;
                match index {
                    Expr::Value(ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                        digits.parse().ok().map(Step::Index)
                    }
                    _ => text_of(index).map(|key| Step::Key(key.to_owned())),
                }
            }
            _ => None,
        };
        step.ok_or_else(|| self.mistake("a path takes names and fixed indexes from 0, as in address.lines[0]"))
    }

    fn unary(&mut self, operator: &UnaryOperator, operand: &Expr) -> Checked {
        if *operator == UnaryOperator::Not {
            let operand = self.node_as(operand, Type::Boolean)?;
            return Ok(self.condition(Logic::Not(Box::new(operand)), false));
        }
        let sign = BigDecimal::from(if *operator == UnaryOperator::Minus { -1 } else { 1 });
        let node = match self.node_as(operand, Type::Number)? {
            Node::Constant(Constant::Number(number)) => Node::Constant(Constant::Number(sign * number)),
            other => Node::Arithmetic(Operator::Multiply, Box::new([Node::Constant(Constant::Number(sign)), other])),
        };
        Ok(self.typed(node, Type::Number))
    }

    fn binary(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Checked {
        match operator {
            BinaryOperator::And => self.chain(left, operator, right, Type::Boolean, |all| Node::Logic(Logic::All(all))),
            BinaryOperator::Or => self.chain(left, operator, right, Type::Boolean, |any| Node::Logic(Logic::Any(any))),
            BinaryOperator::StringConcat => self.chain(left, operator, right, Type::Text, Node::Join),
            BinaryOperator::Plus => self.arithmetic(left, Operator::Add, right),
            BinaryOperator::Minus => self.arithmetic(left, Operator::Subtract, right),
            BinaryOperator::Multiply => self.arithmetic(left, Operator::Multiply, right),
            BinaryOperator::Divide => self.arithmetic(left, Operator::Divide, right),
            BinaryOperator::Modulo => self.arithmetic(left, Operator::Remainder, right),
            BinaryOperator::Eq => self.comparison(left, Comparison::Equal, right),
            BinaryOperator::NotEq => self.comparison(left, Comparison::NotEqual, right),
            BinaryOperator::Lt => self.comparison(left, Comparison::Less, right),
            BinaryOperator::LtEq => self.comparison(left, Comparison::LessOrEqual, right),
            BinaryOperator::Gt => self.comparison(left, Comparison::Greater, right),
            BinaryOperator::GtEq => self.comparison(left, Comparison::GreaterOrEqual, right),
            other => Err(self.mistake(format!("{other} is not part of the language"))),
        }
    }

    /// Makes one node of `a OR b OR c`, so that a long chain is not a deep one. `kind` is the type of the operands
    /// and of the result.
    fn chain(
        &mut self,
        mut left: &Expr,
        operator: &BinaryOperator,
        right: &Expr,
        kind: Type,
        node: fn(Vec<Node>) -> Node,
    ) -> Checked {
        let mut backwards = vec![right];
        while let Expr::BinaryOp { left: earlier, op, right } = left
            && op == operator
        {
            backwards.push(right);
            left = earlier;
        }
        backwards.push(left);
        let operands =
            backwards.into_iter().rev().map(|operand| self.node_as(operand, kind)).collect::<Checked<_>>()?;
        Ok(self.typed(node(operands), kind))
    }

    fn arithmetic(&mut self, left: &Expr, operator: Operator, right: &Expr) -> Checked {
        let operands = [self.node_as(left, Type::Number)?, self.node_as(right, Type::Number)?];
        Ok(self.typed(Node::Arithmetic(operator, Box::new(operands)), Type::Number))
    }

    fn comparison(&mut self, left: &Expr, comparison: Comparison, right: &Expr) -> Checked {
        let mut sides = [self.check(left)?, self.check(right)?];
        let [left, right] = &sides;
        if comparison.needs_order() {
            self.note_order(left, right)?;
        }
        for (one, other) in [(&left.node, &right.node), (&right.node, &left.node)] {
            let is_empty_column = matches!(one, Node::Column(_)) && other.is_empty_text();
            if matches!(other, Node::Constant(Constant::Null)) || (is_empty_column && comparison == Comparison::Equal) {
                return Err(self.mistake("an empty value is NULL, which equals nothing; write IS NULL or IS NOT NULL"));
            }
        }
        check_comparable(&mut sides)?;
        Ok(self.condition(Logic::Compare(comparison, Box::new(sides.map(|side| side.node))), false))
    }

    fn note_order(&mut self, left: &Typed, right: &Typed) -> Checked<()> {
        if left.kind == Type::Boolean || right.kind == Type::Boolean {
            return Err(self.mistake("conditions have no order; for a range, write age BETWEEN 1 AND 9"));
        }
        let sides = [bare_columns(&left.node), bare_columns(&right.node)];
        if sides.iter().all(|columns| !columns.is_empty()) {
            self.names.ordered.push(sides);
        }
        Ok(())
    }

    fn is_in(&mut self, value: &Expr, options: &[Expr], is_negated: bool) -> Checked {
        let (value, options) = self.compared_with(value, options)?;
        Ok(self.condition(Logic::In(value, options), is_negated))
    }

    /// Checks a value, and the options that it is compared with.
    fn compared_with<'a>(
        &mut self,
        value: &'a Expr,
        options: impl IntoIterator<Item = &'a Expr>,
    ) -> Checked<(Box<Node>, Vec<Node>)> {
        let mut all = self.check_all(std::iter::once(value).chain(options))?;
        check_comparable(&mut all)?;
        let value = all.remove(0);
        Ok((Box::new(value.node), all.into_iter().map(|option| option.node).collect()))
    }

    fn between(&mut self, [value, low, high]: [&Expr; 3], is_negated: bool) -> Checked {
        let mut operands = [self.check(value)?, self.check(low)?, self.check(high)?];
        unify(&mut operands)?;
        let [value, low, high] = &operands;
        self.note_order(value, low)?;
        self.note_order(value, high)?;
        Ok(self.condition(Logic::Between(Box::new(operands.map(|operand| operand.node))), is_negated))
    }

    fn like(&mut self, value: &Expr, pattern: &Expr, escape: Option<&Expr>, is_negated: bool) -> Checked {
        let value = self.node_as(value, Type::Text)?;
        self.check(pattern)?;
        let pattern = text_of(pattern).ok_or_else(|| {
            self.mistake("a pattern must be text in single quotes; begins_with and contains take any value")
        })?;
        let escape = escape.map(|escape| text_of(escape).and_then(|text| text.parse().ok()));
        let escape = escape.map(|it| it.ok_or_else(|| self.mistake("ESCAPE takes one character in single quotes")));
        let regex = literal::like_pattern(pattern, escape.transpose()?).map_err(|why| self.mistake(why))?;
        Ok(self.condition(Logic::Like(Box::new(value), regex), is_negated))
    }

    fn case(&mut self, operand: Option<&Expr>, whens: &[CaseWhen], otherwise: Option<&Expr>) -> Checked {
        let tests = whens.iter().map(|when| &when.condition);
        let (operand, tests) = match operand {
            Some(operand) => self.compared_with(operand, tests).map(|(operand, tests)| (Some(operand), tests))?,
            None => (None, tests.map(|test| self.node_as(test, Type::Boolean)).collect::<Checked<_>>()?),
        };
        let mut results = self.check_all(whens.iter().map(|when| &when.result).chain(otherwise))?;
        let kind = unify(&mut results)?;
        let mut results = results.into_iter().map(|result| result.node);
        let branches = tests.into_iter().zip(&mut results).map(|(test, result)| [test, result]).collect();
        let otherwise = Box::new(results.next().unwrap_or(Node::Constant(Constant::Null)));
        Ok(self.typed(Node::Case { operand, branches, otherwise }, kind))
    }

    fn call(&mut self, call: &ast::Function) -> Checked {
        let name = call.name.0.first().and_then(|part| part.as_ident());
        let place = name.map_or(self.place, |name| name.span.start);
        let function: Option<Function> =
            name.filter(|_| call.name.0.len() == 1).and_then(|name| name.value.parse().ok());
        let function = function.ok_or_else(|| Mistake::at(place, "a function is called as in lower(email)"))?;
        let signature = function.signature();
        let most = if function == Function::Coalesce { usize::MAX } else { signature.parameters.len() };
        let arguments = plain_arguments(call).filter(|given| (signature.required..=most).contains(&given.len()));
        let arguments =
            arguments.ok_or_else(|| Mistake::at(place, format!("the call must be {}", function.usage())))?;
        let mut arguments = self.check_all(arguments)?;
        for (number, (argument, wanted)) in arguments.iter_mut().zip(signature.parameters).enumerate() {
            argument.require(*wanted)?;
            literal::check_argument(function, number, &argument.node)
                .map_err(|why| Mistake::at(argument.place, why))?;
        }
        let kind = match function {
            Function::Coalesce | Function::Nullif => unify(&mut arguments)?,
            _ => signature.result,
        };
        self.place = place;
        Ok(self.typed(Node::Call(function, arguments.into_iter().map(|argument| argument.node).collect()), kind))
    }
}

/// `None` if the call has more than a plain list of values, such as the star of `count(*)`.
fn plain_arguments(call: &ast::Function) -> Option<Vec<&Expr>> {
    let (FunctionArguments::List(list), FunctionArguments::None) = (&call.args, &call.parameters) else { return None };
    let plain = |argument| match argument {
        &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref value)) => Some(value),
        _ => None,
    };
    list.args.iter().map(plain).collect::<Option<_>>().filter(|_| list.clauses.is_empty())
}

fn text_of(parsed: &Expr) -> Option<&str> {
    match parsed {
        Expr::Value(ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

/// The columns whose value can be a node's own, trimmed or not.
fn bare_columns(node: &Node) -> Vec<String> {
    let mut columns = Vec::new();
    for source in node.sources() {
        match source {
            Node::Column(path) => columns.push(path.name().to_owned()),
            Node::Call(Function::Trim, arguments) => columns.extend(arguments.iter().flat_map(bare_columns)),
            _ => {}
        }
    }
    columns
}
