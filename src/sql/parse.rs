//! Parses SQL, on a stack that is large enough for the deepest tree that the text can have.

use std::any::TypeId;
use std::ops::ControlFlow;

use sqlparser::ast::{self, Visit};
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::{MOST_NESTING, describe, errors};
use crate::stack::with_deep_stack;
use crate::{Error, Result};

/// A chain such as `a OR b OR ...` is a tree with a level for each operator. The parser builds it in a
/// loop, but printing, searching and dropping it recurse.
const STACK_PER_WORD: usize = 8 << 10;

/// How many names, keywords and operators a text may have. Constants and commas do not count.
const MOST_WORDS: usize = 200_000;

/// The parser counts a subquery as several levels.
const PARSER_LEVELS: usize = 4 * MOST_NESTING;

/// DuckDB's syntax, and a little of Hive's and MySQL's.
#[derive(Debug)]
pub(super) struct Syntax;

macro_rules! supported {
    ($($feature:ident)*) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for Syntax {
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, symbol: char) -> bool {
        DuckDbDialect.is_identifier_start(symbol)
    }

    fn is_identifier_part(&self, symbol: char) -> bool {
        DuckDbDialect.is_identifier_part(symbol)
    }

    /// sqlparser has `||` bind as tightly as `*`, and `^` more loosely than `+`.
    fn get_next_precedence(&self, parser: &Parser<'_>) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(self.prec_value(Precedence::PlusMinus) - 1)),
            Token::Caret => Some(Ok(self.prec_value(Precedence::MulDivModOp) + 1)),
            _ => None,
        }
    }

    /// A sign binds more tightly than `^`.
    fn parse_prefix(&self, parser: &mut Parser<'_>) -> Option<Result<ast::Expr, ParserError>> {
        parser.consume_token(&Token::Minus).then(|| {
            let operand = parser.parse_subexpr(self.prec_value(Precedence::MulDivModOp) + 1)?;
            Ok(ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr: operand.into() })
        })
    }

    fn parse_statement(
        &self,
        parser: &mut Parser<'_>,
    ) -> Option<Result<ast::Statement, ParserError>> {
        parser
            .parse_one_of_keywords(&[Keyword::DESCRIBE, Keyword::DESC])
            .map(|_| describe::parse(parser))
    }

    supported! {
        allow_extract_custom allow_extract_single_quotes supports_comma_separated_trim
        supports_cte_materialization supports_filter_during_aggregation supports_from_first_select
        supports_group_by_expr supports_group_by_with_modifier supports_limit_comma
        supports_named_fn_args_with_assignment_operator supports_named_fn_args_with_eq_operator
        supports_nested_comments supports_notnull_operator supports_numeric_literal_underscores
        supports_order_by_all supports_select_wildcard_exclude supports_select_wildcard_rename
        supports_select_wildcard_replace supports_string_escape_constant
        supports_tilde_like_match_operator supports_trailing_commas
        supports_window_clause_named_window_reference supports_window_function_null_treatment_arg
    }
}

/// Gives `take` the statements of `text`.
pub(super) fn statements<T>(
    text: &str,
    take: impl FnOnce(&[ast::Statement]) -> Result<T>,
) -> Result<T> {
    parse(text, |parser| parser.parse_statements(), |statements| take(statements))
}

/// Gives `take` the one expression that `text` is.
pub(super) fn expression<T>(text: &str, take: impl FnOnce(&ast::Expr) -> Result<T>) -> Result<T> {
    parse(text, |parser| parser.parse_expr(), take)
}

fn parse<Tree, T>(
    text: &str,
    read: impl FnOnce(&mut Parser<'_>) -> Result<Tree, ParserError>,
    take: impl FnOnce(&Tree) -> Result<T>,
) -> Result<T> {
    let point = |location| Span::new(location, location);
    let tokens = Tokenizer::new(&Syntax, text).tokenize_with_location();
    let tokens = tokens.map_err(|error| {
        errors::at(
            text,
            point(error.location),
            format!("syntax error: {}", error.message.to_lowercase()),
        )
    })?;
    let (mut words, mut depth, mut end) = (0, 0_usize, Location::new(1, 1));
    let mut has_as_of = false;
    for token in tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_))) {
        match token.token {
            Token::LParen => depth += 1,
            Token::Word(ref word) if word.keyword == Keyword::CASE => depth += 1,
            Token::Word(ref word) if word.keyword == Keyword::END => {
                depth = depth.saturating_sub(1)
            }
            Token::RParen => depth = depth.saturating_sub(1),
            _ => {}
        }
        words += usize::from(!matches!(
            token.token,
            Token::Comma
                | Token::LParen
                | Token::RParen
                | Token::Number(..)
                | Token::SingleQuotedString(_)
        ));
        has_as_of |= matches!(&token.token, Token::Word(word) if word.keyword == Keyword::ASOF);
        if depth > MOST_NESTING {
            return Err(errors::at(text, token.span, errors::too_deep()));
        }
        end = token.span.end;
    }
    if words > MOST_WORDS {
        return Err(Error::Usage(format!(
            "the query has more than {MOST_WORDS} names, keywords and operators, which is the limit; put long lists of values in IN (...) or in a file"
        )));
    }
    let bare_paths = bare_paths(&tokens);
    with_deep_stack(STACK_PER_WORD * words, || {
        let mut parser = Parser::new(&Syntax)
            .with_recursion_limit(PARSER_LEVELS)
            .with_tokens_with_locations(tokens);
        let tree = read(&mut parser).and_then(|tree| match parser.peek_token() {
            next if next.token == Token::EOF => Ok(tree),
            next => parser.expected("the end", next),
        });
        take(&tree.map_err(|error| match error {
            ParserError::RecursionLimitExceeded => {
                errors::at(text, parser.peek_token().span, errors::too_deep())
            }
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
                let (problem, location) = located(&message).unwrap_or((&message, end));
                let problem = problem.replacen("Expected: ", "expected ", 1).replacen(
                    "found: EOF",
                    "but the query ends",
                    1,
                );
                let mut problem = problem.replacen("found: ", "but found ", 1);
                if has_as_of && (problem.contains("MATCH_CONDITION") || problem.contains("expected JOIN")) {
                    problem += "; write ASOF JOIN r MATCH_CONDITION (l.t >= r.t) ON l.k = r.k, which keeps unmatched left rows";
                }
                if bare_paths.contains(&location) {
                    problem += "; put a path in single quotes, and a table name that has a - in double quotes";
                }
                errors::at(text, point(location), format!("syntax error: {problem}"))
            }
        })?)
    })
}

/// Where the tokens of a path without quotes are: a word after `FROM`, `JOIN` or `DESCRIBE` with a `/` or a `-`.
fn bare_paths(tokens: &[TokenWithSpan]) -> Vec<Location> {
    let is_before_table = |word: &[TokenWithSpan]| {
        let keywords = [Keyword::FROM, Keyword::JOIN, Keyword::DESCRIBE];
        matches!(word, [TokenWithSpan { token: Token::Word(own), .. }] if keywords.contains(&own.keyword))
    };
    let words = tokens.split(|own| matches!(own.token, Token::Whitespace(_)));
    let words = words.filter(|word| !word.is_empty());
    let tables = words.clone().zip(words.skip(1)).filter(|pair| is_before_table(pair.0));
    let is_path = |word: &&[TokenWithSpan]| {
        word[0].token != Token::LParen
            && word
                .iter()
                .any(|own| matches!(own.token, Token::Div | Token::DuckIntDiv | Token::Minus))
    };
    tables.map(|pair| pair.1).filter(is_path).flatten().map(|own| own.span.start).collect()
}

/// The tokens of a query that can be parsed, without its spaces, its comments and a last semicolon.
pub(super) fn tokens(text: &str) -> Vec<String> {
    let mut tokens = Tokenizer::new(&Syntax, text).tokenize().unwrap_or_default();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    tokens.pop_if(|last| *last == Token::SemiColon);
    tokens.iter().map(Token::to_string).collect()
}

/// One of sqlparser's messages, and the place that it ends with.
fn located(message: &str) -> Option<(&str, Location)> {
    let (problem, place) = message.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((problem, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

/// The names of the columns that the SQL expression `text` mentions, each once.
pub fn columns_in(text: &str) -> Result<Vec<String>> {
    expression(text, |expr| Ok(mentioned_columns(expr)))
}

/// As [`columns_in`], for a whole query.
pub(crate) fn columns_in_query(text: &str) -> Result<Vec<String>> {
    statements(text, |statements| Ok(statements.iter().flat_map(mentioned_columns).collect()))
}

/// Whether `statements` name every column that they read: they have no `*` and no natural join.
pub(super) fn name_all_columns(statements: &[ast::Statement]) -> bool {
    struct Wildcards;
    impl ast::Visitor for Wildcards {
        type Break = ();

        fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
            use ast::SelectItem::{QualifiedWildcard, Wildcard};
            let has_any = select.flavor == ast::SelectFlavor::FromFirstNoSelect
                || select
                    .projection
                    .iter()
                    .any(|item| matches!(item, Wildcard(_) | QualifiedWildcard(..)))
                || select.from.iter().any(|from| from.to_string().contains("NATURAL "));
            if has_any { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
    statements.iter().all(|statement| statement.visit(&mut Wildcards).is_continue())
}

/// Whether `statements` are one `SELECT * FROM t`, with any clauses that keep or drop whole rows.
pub(super) fn is_select_all(statements: &[ast::Statement]) -> bool {
    let [ast::Statement::Query(query)] = statements else { return false };
    let ast::SetExpr::Select(select) = &*query.body else { return false };
    let is_table = |from: &ast::TableWithJoins| {
        from.joins.is_empty() && matches!(from.relation, ast::TableFactor::Table { .. })
    };
    query.with.is_none()
        && select.distinct.is_none()
        && matches!(&select.from[..], [from] if is_table(from))
        && matches!(
            select.projection[..],
            [] | [ast::SelectItem::Wildcard(_) | ast::SelectItem::QualifiedWildcard(..)]
        )
}

/// The names by which `tree` calls its tables.
fn table_names(tree: &impl Visit) -> Vec<String> {
    struct Tables(Vec<String>);
    impl ast::Visitor for Tables {
        type Break = ();

        fn pre_visit_table_factor(&mut self, table: &ast::TableFactor) -> ControlFlow<()> {
            use ast::TableFactor::{Derived, NestedJoin, Table};
            let (name, alias) = match table {
                Table { name, alias, .. } => (name.0.last().and_then(|own| own.as_ident()), alias),
                Derived { alias, .. } | NestedJoin { alias, .. } => (None, alias),
                _ => (None, &None),
            };
            let name = alias.as_ref().map(|alias| &alias.name).or(name);
            self.0.extend(name.map(|name| name.value.clone()));
            ControlFlow::Continue(())
        }
    }
    let mut tables = Tables(Vec::new());
    _ = tree.visit(&mut tables);
    tables.0
}

/// The names in `tree` that may be those of columns. A field's has its dots, as in `a.b`.
pub(super) fn mentioned_columns(tree: &impl Visit) -> Vec<String> {
    let tables = table_names(tree);
    let mut names = Vec::new();
    let _: ControlFlow<()> = ast::visit_expressions(tree, |expr| {
        match expr {
            ast::Expr::Identifier(name) => names.push(name.value.clone()),
            ast::Expr::CompoundIdentifier(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| &*part.value).collect();
                if !tables.iter().any(|table| table.eq_ignore_ascii_case(parts[0])) {
                    names.push(parts.join("."));
                }
                // A table may also be called by its file's name, so only a lone expression has none.
                names.extend((!tables.is_empty()).then(|| parts[1..].join(".")));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    });
    let mut seen = foldhash::HashSet::default();
    names.retain(|name| seen.insert(name.clone()));
    names
}
