//! One tool: its listing, the reading of its arguments and the form of its answer.

use ratchet_core::autopilot::Autopilot;
use ratchet_core::host::Cancel;
use ratchet_core::store::Paging;
use ratchet_core::{Error, Result};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// No list in an answer is longer, since a model has to read it.
const LONGEST_LIST: u32 = 1000;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub autopilot: &'a Autopilot,
    pub cancel: &'a Cancel,
}

/// A payload, which is given once as structured content and once as text.
pub struct Answer {
    pub structured: Value,
    pub text: String,
}

impl Answer {
    pub fn of(payload: impl Serialize) -> Result<Self> {
        let structured = serde_json::to_value(payload)?;
        Ok(Self { text: structured.to_string(), structured })
    }
}

type Handler = Box<dyn Fn(Call<'_>, JsonObject) -> Result<Answer> + Send + Sync>;

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    schema: fn() -> JsonObject,
    is_read_only: bool,
    handler: Handler,
}

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

impl Tool {
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        description: &'static str,
        handler: fn(Call<'_>, A) -> Result<Answer>,
    ) -> Self {
        let handler = move |call: Call<'_>, arguments| {
            let wrong =
                |cause| Error::invalid(format!("the arguments of {name} are wrong")).with_cause(cause);
            handler(call, serde_json::from_value(Value::Object(arguments)).map_err(wrong)?)
        };
        Self { name, description, schema: schema::<A>, is_read_only: false, handler: Box::new(handler) }
    }

    pub fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    pub fn listing(&self) -> rmcp::model::Tool {
        rmcp::model::Tool::new(self.name, self.description, (self.schema)())
            .with_annotations(ToolAnnotations::new().read_only(self.is_read_only).destructive(false))
    }

    pub fn answer(&self, call: Result<Call<'_>>, arguments: JsonObject) -> CallToolResult {
        match call.and_then(|call| (self.handler)(call, arguments)) {
            Ok(Answer { structured, text }) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
                result.structured_content = Some(structured);
                result
            }
            Err(error) => {
                let message = ratchet_core::redact::redact(&error.to_string()).into_owned();
                CallToolResult::structured_error(json!({ "error": message, "hint": error.hint() }))
            }
        }
    }
}

/// A schema in the plain form that every provider takes: no references, formats or lists of types.
fn schema<A: JsonSchema>() -> JsonObject {
    let simplify = RecursiveTransform(|schema: &mut schemars::Schema| {
        if let Some(Value::Array(types)) = schema.get("type") {
            schema.insert("type".to_owned(), types[0].clone());
        }
        for key in ["format", "title", "default"] {
            schema.remove(key);
        }
    });
    let settings = SchemaSettings::draft07().with_transform(simplify).with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut object =
        settings.into_generator().into_root_schema_for::<A>().as_object().cloned().unwrap_or_default();
    object.entry("properties").or_insert(json!({}));
    object
}

pub fn length(asked: Option<u32>, usual: u32) -> u32 {
    asked.unwrap_or(usual).clamp(1, LONGEST_LIST)
}

pub fn paging(offset: Option<u32>, limit: Option<u32>) -> Paging {
    Paging { offset: offset.unwrap_or(0), limit: length(limit, 50) }
}
