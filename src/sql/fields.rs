//! Names with dots: `t.a` is a table's column, and `a.b` or `t.a.b` a field of a struct or a JSON object.

use std::sync::Arc;

use sqlparser::ast;

use super::binder::Binder;
use super::scope::find;
use crate::Result;
use crate::expr::Expr;
use crate::format::typed::StoredType;

/// What a name means.
pub(super) struct Reference {
    pub value: Expr,
    /// Its column's name, or its field's.
    pub name: String,
    /// Its type, if it may have fields.
    pub object: Option<Arc<StoredType>>,
}

impl Binder<'_, '_> {
    /// What the name with these `parts` means. A table comes first, and then the column with the most parts.
    pub(super) fn reference(&mut self, parts: &[ast::Ident]) -> Result<Reference> {
        let names: Vec<&str> = parts.iter().map(|part| &*part.value).collect();
        let span = parts[0].span.union(&parts[parts.len() - 1].span);
        let ends = |start: usize| (start + 1..=parts.len()).rev().map(move |end| (start, end));
        let readings = ends(1).chain(ends(0));
        for (start, end) in readings {
            let (table, name) = (parts[..start].first(), names[start..end].join("."));
            let mut scopes = self.scopes.iter().rev();
            let found = scopes.find_map(|scope| {
                match find(&scope.columns, table.map(|table| &*table.value), &name) {
                    Ok(at) => at.map(|at| Ok(scope.columns[at].object.clone())),
                    Err(problem) => Some(Err(problem)),
                }
            });
            let object = match found {
                Some(Ok(object)) if end == parts.len() || object.is_some() => object,
                Some(Err(_)) => None,
                _ => continue,
            };
            let span = parts[start].span.union(&parts[end - 1].span);
            let ident = ast::Ident { value: name.clone(), span, ..parts[start].clone() };
            let value = self.column(table, &ident)?;
            let Some(own) = object.as_ref().filter(|_| end < parts.len()) else {
                return Ok(Reference { value, name, object });
            };
            let field = value.field((&name, own), &names[end..]);
            let (value, object) = field
                .map_err(|problem| self.error(span.union(&parts[parts.len() - 1].span), problem))?;
            return Ok(Reference {
                value,
                name: names[names.len() - 1].into(),
                object: object.map(Arc::new),
            });
        }
        // What is left is an alias, or a mistake.
        let value = match parts {
            [name] => self.column(None, name)?,
            [table, name] => self.column(Some(table), name)?,
            _ => {
                let name = ast::Ident { value: names.join("."), span, quote_style: None };
                self.column(None, &name)?
            }
        };
        Ok(Reference { value, name: names[names.len() - 1].into(), object: None })
    }
}
