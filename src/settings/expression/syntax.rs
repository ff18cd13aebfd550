//! Has sqlparser read an expression. Its tokens are checked first, which refuses most of SQL by name and place.

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace, Word};

use super::function::Function;
use super::mistake::Mistake;
use crate::error::quoted;

const MAX_BYTES: usize = 8192;
pub(super) const MAX_DEPTH: usize = 32;

/// Any other word is a name, so that a column such as `date`, `user` or `order` needs no quotes.
const KEYWORDS: [Keyword; 16] = [
    Keyword::AND,
    Keyword::OR,
    Keyword::NOT,
    Keyword::IN,
    Keyword::BETWEEN,
    Keyword::LIKE,
    Keyword::ESCAPE,
    Keyword::IS,
    Keyword::NULL,
    Keyword::TRUE,
    Keyword::FALSE,
    Keyword::CASE,
    Keyword::WHEN,
    Keyword::THEN,
    Keyword::ELSE,
    Keyword::END,
];

const NOT_REPEATABLE: &str = "the same record must always give the same result";

#[derive(Debug)]
struct Subset;

impl Dialect for Subset {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    /// Otherwise a `CASE` with a mistake in it would be taken for a column's name.
    fn is_reserved_for_identifier(&self, _: Keyword) -> bool {
        true
    }

    /// `||` binds less tightly than `+`, as in Postgres. By default it would bind like `*`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(Precedence::PgOther)))
    }
}

pub(super) fn parse(text: &str) -> Result<Expr, Mistake> {
    if text.len() > MAX_BYTES {
        return Err(Mistake::of_whole(format!("the expression is longer than the limit of {MAX_BYTES} bytes")));
    }
    let mut parser = Parser::new(&Subset).with_recursion_limit(MAX_DEPTH).with_tokens_with_locations(tokens(text)?);
    let parsed = parser.parse_expr().map_err(explain)?;
    let TokenWithSpan { token, span } = parser.next_token();
    match token {
        Token::EOF => Ok(parsed),
        token => Err(out_of_place(&token.to_string(), span.start, "an operator or the end")),
    }
}

pub(super) fn too_deep() -> Mistake {
    Mistake::of_whole(format!("the expression is nested deeper than the limit of {MAX_DEPTH} levels"))
}

fn tokens(text: &str) -> Result<Vec<TokenWithSpan>, Mistake> {
    let mut tokens = Tokenizer::new(&Subset, text).tokenize_with_location().map_err(|error| {
        Mistake::at(error.location, "a quote is not closed; for a quote inside text, write two, as in 'it''s'")
    })?;
    tokens
        .retain(|it| !matches!(it.token, Token::Whitespace(Whitespace::Space | Whitespace::Tab | Whitespace::Newline)));
    if tokens.is_empty() {
        return Err(Mistake::of_whole("the expression is empty"));
    }
    let mut rest = tokens.as_mut_slice();
    while let [TokenWithSpan { token, span }, later @ ..] = rest {
        let next = later.first().map_or(&Token::EOF, |next| &next.token);
        admit(token, next).map_err(|problem| Mistake::at(span.start, problem))?;
        rest = later;
    }
    Ok(tokens)
}

/// Fails on a token that the subset lacks.
fn admit(token: &mut Token, next: &Token) -> Result<(), String> {
    use Token::{Comma, Div, DoubleEq, Eq, Gt, GtEq, LBracket, LParen, Lt, LtEq, Minus, Mod, Mul, Neq};
    use Token::{Number, Period, Plus, RBracket, RParen, SingleQuotedString, StringConcat};
    match token {
        Token::Word(word) => admit_word(word, next),
        Number(_, false) | SingleQuotedString(_) | Comma | Period | LParen | RParen | LBracket | RBracket => Ok(()),
        Eq | DoubleEq | Neq | Lt | Gt | LtEq | GtEq | Plus | Minus | Mul | Div | Mod | StringConcat => Ok(()),
        other => Err(refusal(other.to_string().trim_end())),
    }
}

fn admit_word(word: &mut Word, next: &Token) -> Result<(), String> {
    if KEYWORDS.contains(&word.keyword) {
        return Ok(());
    }
    let is_refused = match word.keyword {
        Keyword::CURRENT_DATE | Keyword::CURRENT_TIME | Keyword::CURRENT_TIMESTAMP | Keyword::LOCALTIMESTAMP => true,
        Keyword::SELECT => true,
        Keyword::DATE | Keyword::TIMESTAMP | Keyword::INTERVAL => matches!(next, Token::SingleQuotedString(_)),
        _ => false,
    };
    if is_refused {
        return Err(refusal(&word.value));
    }
    if *next == Token::LParen && word.value.parse::<Function>().is_err() {
        return Err(match Function::likely(&word.value).filter(|_| fix_for(&word.value).is_none()) {
            Some(likely) => format!("{} is no function; did you mean {}?", quoted(&word.value), likely.usage()),
            None => refusal(&word.value),
        });
    }
    word.keyword = Keyword::NoKeyword;
    Ok(())
}

fn refusal(token: &str) -> String {
    let fix = fix_for(token).map(|fix| format!("; {fix}")).unwrap_or_default();
    format!("{} is not part of the language{fix}", quoted(token))
}

/// What to write instead of a token that other languages have.
fn fix_for(token: &str) -> Option<&'static str> {
    Some(match token.to_ascii_lowercase().as_str() {
        "&&" | "&" => "write AND",
        "!" => "write NOT",
        "|" => "write OR, or || to join text, or a call such as lower(email)",
        "`" => "put a name in double quotes",
        "‘" | "’" | "“" | "”" => "use straight quotes",
        "{" | "}" => "write a column's name with no braces",
        "::" | "cast" | "try_cast" | "convert" => "--type gives a column its type",
        "?" | "if" | "iif" => "write CASE WHEN ... THEN ... ELSE ... END",
        "date" | "timestamp" => "write a time as text, as in utc(day) > '2027-01-31', and see format_time",
        "interval" => "add seconds, as in epoch(day) + 86400",
        "concat" => "write ||",
        "mod" => "write %",
        "ilike" => "write lower(name) LIKE 'a%'",
        "missing" | "attribute_not_exists" => "write IS NULL",
        "exists" | "attribute_exists" => "write IS NOT NULL",
        "from" | "for" => "put commas between a function's arguments",
        "distinct" => "write = or <>, with coalesce for a value that may be NULL",
        "now" | "utcnow" | "today" | "random" | "rand" | "uuid" | "localtimestamp" => NOT_REPEATABLE,
        clock if clock.starts_with("current_") => NOT_REPEATABLE,
        field if field.starts_with('$') => {
            "put a name with a $ in double quotes, and a field such as {$file} outside the expression"
        }
        _ => return None,
    })
}

fn out_of_place(token: &str, place: Location, expected: &str) -> Mistake {
    let fix = match fix_for(token) {
        Some(fix) => fix,
        None if token.starts_with('.') => "write an index as in tags[0]",
        None if token.starts_with(char::is_alphanumeric) => "a name with a space in it needs double quotes",
        None => "",
    };
    let semicolon = if fix.is_empty() { "" } else { "; " };
    Mistake::at(place, format!("{} stands where {expected} should be{semicolon}{fix}", quoted(token)))
}

/// Rewords the parser's message, which is its only way to give a place: "Expected: ), found: b at Line: 1, Column: 4".
fn explain(error: ParserError) -> Mistake {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else { return too_deep() };
    let located = message.rsplit_once(" at Line: ").and_then(|(message, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (message, place) = located.unwrap_or((&message, Location::empty()));
    let Some((expected, found)) = message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found: "))
    else {
        return Mistake::at(place, format!("the syntax is wrong: {}", quoted(message)));
    };
    // After IS, the parser lists many words that the subset lacks.
    let expected = if expected.ends_with("after IS") { "NULL, TRUE or FALSE" } else { expected };
    match place.line {
        0 => Mistake::of_whole(format!("the expression ends where {expected} should follow")),
        _ => out_of_place(found, place, expected),
    }
}
