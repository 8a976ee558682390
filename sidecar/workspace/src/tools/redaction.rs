//! Redacting credentials in the result of a call.

use std::borrow::Cow;

use echo_redaction::Redactor;
use serde_json::Value;

use crate::{
    environment::Environment,
    error::{Result, ToolError},
    tools::output::Output,
};

/// This is the last step of every tool call.
pub(crate) fn redact_outcome(environment: &Environment, outcome: Result<Output>) -> Result<Output> {
    match outcome {
        Ok(output) if output.is_redacted => Ok(output),
        Ok(mut output) => {
            let redactor = environment.get_redactor();
            redact_in_place(&redactor, &mut output.text);
            redact_json(&redactor, &mut output.result);
            Ok(output)
        }
        Err(error) => Err(redact_error(environment, error)),
    }
}

pub(super) fn redact_error(environment: &Environment, error: ToolError) -> ToolError {
    ToolError(environment.get_redactor().redact_text(&error.0).into_owned())
}

fn redact_in_place(redactor: &Redactor, text: &mut String) {
    if let Cow::Owned(redacted) = redactor.redact_text(text) {
        *text = redacted;
    }
}

fn redact_json(redactor: &Redactor, value: &mut Value) {
    match value {
        Value::String(text) => redact_in_place(redactor, text),
        Value::Array(elements) => elements.iter_mut().for_each(|element| redact_json(redactor, element)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact_json(redactor, field)),
        _ => {}
    }
}
