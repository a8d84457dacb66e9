//! `DESCRIBE`: the names and types of the columns of a table or a query.

use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::parse::Syntax;
use super::{NamedColumn, Statement};
use crate::expr::{DataType, RelationId, Value};
use crate::format::text::Line;
use crate::plan::{ConstantRows, Plan};
use crate::{Partition, Shape};

/// Parses what follows `DESCRIBE`. A table, in any form that `FROM` takes, stands for `SELECT * FROM` it.
pub(super) fn parse(parser: &mut Parser<'_>) -> Result<ast::Statement, ParserError> {
    let is_query = match &parser.peek_token_ref().token {
        Token::Word(word) => {
            matches!(
                word.keyword,
                Keyword::SELECT | Keyword::WITH | Keyword::FROM | Keyword::VALUES
            )
        }
        other => *other == Token::LParen,
    };
    let query = if is_query { parser.parse_query()? } else { select_all(parser)? };
    Ok(ast::Statement::Explain {
        describe_alias: ast::DescribeAlias::Describe,
        analyze: false,
        verbose: false,
        query_plan: false,
        estimate: false,
        statement: ast::Statement::Query(query).into(),
        format: None,
        options: None,
    })
}

fn select_all(parser: &mut Parser<'_>) -> Result<Box<ast::Query>, ParserError> {
    _ = parser.parse_keyword(Keyword::TABLE);
    let mut query = Parser::new(&Syntax).try_with_sql("SELECT * FROM t")?.parse_query()?;
    let ast::SetExpr::Select(select) = &mut *query.body else { unreachable!("it is a SELECT") };
    select.from[0].relation = parser.parse_table_factor()?;
    Ok(query)
}

/// The query that `statement` describes, if it is a `DESCRIBE`.
pub(super) fn described(statement: &ast::Statement) -> Option<&ast::Statement> {
    match statement {
        ast::Statement::Explain {
            describe_alias: ast::DescribeAlias::Describe, statement, ..
        } => Some(statement),
        _ => None,
    }
}

impl Statement {
    /// A statement with a row for each column of this one. If any of them is copied from a typed file, the
    /// rows also have their types there.
    pub(super) fn description(&self) -> Self {
        let scans = self.plan.scans();
        let stored_type = |NamedColumn { value, .. }: &NamedColumn| {
            let scan = scans.iter().find(|scan| scan.relation == value.relation)?;
            Some(scan.input.stored_types()?.get(value.index as usize)?.to_string())
        };
        let has_stored_types = self.named_columns.iter().any(|own| stored_type(own).is_some());
        let names =
            &["column_name", "column_type", "stored_type"][..2 + usize::from(has_stored_types)];
        let row = |column: &NamedColumn| {
            let cells = [
                Some(column.name.clone()),
                Some(column.value.data_type.to_string()),
                stored_type(column),
            ];
            let value =
                |cell: Option<String>| cell.map_or(Value::Null, |text| text.as_str().into());
            cells.into_iter().take(names.len()).map(value).collect()
        };
        let relation = RelationId::fresh();
        let attributes =
            Vec::from_iter((0..names.len()).map(|index| relation.attribute(index, DataType::Text)));
        let named_columns = Vec::from_iter(
            names.iter().zip(&attributes).map(|(name, own)| NamedColumn::new(*name, *own)),
        );
        let rows = self.named_columns.iter().map(row).collect();
        Self {
            plan: Plan::Values(ConstantRows { attributes, rows }),
            columns: named_columns.iter().map(NamedColumn::output).collect(),
            named_columns,
            shape: Shape::default().columns(names.len()).header(Some(Line::of_cells(names))),
            partition: Partition::Range,
        }
    }
}
