//! A step's text or tool call, in each provider's format.

use serde_json::{Value, json};

use super::step::Action;
use super::{Api, Request, Step};

pub struct Payload {
    pub status: u16,
    pub content_type: &'static str,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Payload {
    pub fn json(status: u16, body: &impl ToString) -> Self {
        Self { status, content_type: "application/json", headers: Vec::new(), body: body.to_string() }
    }

    pub fn events(events: &[Value]) -> Self {
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        Self {
            content_type: "text/event-stream",
            ..Self::json(200, &events.iter().map(frame).collect::<String>())
        }
    }
}

struct Reply<'a> {
    request: &'a Request,
    step: &'a Step,
    /// Makes ids unique.
    serial: usize,
    text: &'a str,
    tool: Option<(&'a str, &'a Value)>,
}

pub fn payload(request: &Request, step: &Step, serial: usize) -> Payload {
    let (text, tool) = match &step.action {
        Action::Text(text) => (text.as_str(), None),
        Action::Tool { name, input, .. } => ("", Some((name.as_str(), input))),
        _ => ("", None),
    };
    let reply = Reply { request, step, serial, text, tool };
    match request.api {
        Api::Chat => reply.chat(),
        Api::Responses => reply.responses(),
        Api::Anthropic => reply.anthropic(),
        Api::Gemini => reply.gemini(),
        Api::Ollama => reply.ollama(),
    }
}

fn with(base: &Value, fields: Value) -> Value {
    let mut merged = base.as_object().unwrap().clone();
    merged.extend(fields.as_object().unwrap().clone());
    merged.into()
}

impl Reply<'_> {
    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{}", self.request.peer.port(), self.serial)
    }

    fn ending(
        &self,
        finished: &'static str,
        called_tool: &'static str,
        at_limit: &'static str,
    ) -> &'static str {
        match self.tool {
            _ if self.step.at_token_limit => at_limit,
            Some(_) => called_tool,
            None => finished,
        }
    }

    fn chat(&self) -> Payload {
        let mut message = json!({ "role": "assistant", "content": self.text });
        if let Some((name, input)) = self.tool {
            let function = json!({ "name": name, "arguments": input.to_string() });
            message["tool_calls"] =
                json!([{ "index": 0, "id": self.id("call"), "type": "function", "function": function }]);
        }
        let (tokens, finish) = (self.step.usage, self.ending("stop", "tool_calls", "length"));
        let usage = json!({
            "prompt_tokens": tokens.prompt(),
            "prompt_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "completion_tokens": tokens.output,
            "total_tokens": tokens.prompt() + tokens.output,
        });
        let head = json!({ "id": self.id("chatcmpl"), "created": 1, "model": self.request.model() });
        if !self.request.streams() {
            let choices = json!([{ "index": 0, "message": message, "finish_reason": finish }]);
            return Payload::json(
                200,
                &with(&head, json!({ "object": "chat.completion", "choices": choices, "usage": usage })),
            );
        }
        let chunk = |choice, usage| {
            with(&head, json!({ "object": "chat.completion.chunk", "choices": [choice], "usage": usage }))
        };
        let mut payload = Payload::events(&[
            chunk(json!({ "index": 0, "delta": message, "finish_reason": null }), Value::Null),
            chunk(json!({ "index": 0, "delta": {}, "finish_reason": finish }), usage),
        ]);
        payload.body.push_str("data: [DONE]\n\n");
        payload
    }

    fn responses(&self) -> Payload {
        let (id, call_id) = (self.id("item"), self.id("call"));
        let content = json!([{ "type": "output_text", "text": self.text, "annotations": [] }]);
        let mut item = match self.tool {
            None => json!({ "type": "message", "role": "assistant", "content": content }),
            Some((name, Value::String(input))) => {
                json!({ "type": "custom_tool_call", "call_id": call_id, "name": name, "input": input })
            }
            Some((name, input)) => {
                json!({ "type": "function_call", "call_id": call_id, "name": name, "arguments": input.to_string() })
            }
        };
        item = with(&item, json!({ "id": id, "status": "completed" }));
        if let Action::Tool { namespace: Some(namespace), .. } = &self.step.action {
            item["namespace"] = json!(namespace);
        }
        let (tokens, status) = (self.step.usage, self.ending("completed", "completed", "incomplete"));
        let head = json!({ "id": self.id("resp"), "object": "response", "created_at": 1, "model": self.request.model() });
        let usage = json!({
            "input_tokens": tokens.prompt(),
            "input_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "output_tokens": tokens.output,
            "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": tokens.prompt() + tokens.output,
        });
        let why = self.step.at_token_limit.then(|| json!({ "reason": "max_output_tokens" }));
        let whole = with(
            &head,
            json!({ "status": status, "incomplete_details": why, "output": [item], "usage": usage }),
        );
        if !self.request.streams() {
            return Payload::json(200, &whole);
        }
        let mut events = vec![json!({ "type": "response.created", "response": head })];
        let begun = if self.tool.is_none() { with(&item, json!({ "content": [] })) } else { item.clone() };
        events.push(json!({ "type": "response.output_item.added", "output_index": 0, "item": begun }));
        if self.tool.is_none() {
            let place = json!({ "item_id": id, "output_index": 0, "content_index": 0 });
            events.push(with(&place, json!({ "type": "response.output_text.delta", "delta": self.text })));
        }
        events.push(json!({ "type": "response.output_item.done", "output_index": 0, "item": item }));
        events.push(json!({ "type": format!("response.{status}"), "response": whole }));
        Payload::events(&events)
    }

    fn anthropic(&self) -> Payload {
        let (block, blank, delta) = match self.tool {
            None => (
                json!({ "type": "text", "text": self.text }),
                json!({ "text": "" }),
                json!({ "type": "text_delta", "text": self.text }),
            ),
            Some((name, input)) => (
                json!({ "type": "tool_use", "id": self.id("toolu"), "name": name, "input": input }),
                json!({ "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            ),
        };
        let (tokens, stop) = (self.step.usage, self.ending("end_turn", "tool_use", "max_tokens"));
        let usage = json!({
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "cache_creation": { "ephemeral_5m_input_tokens": tokens.cache_write, "ephemeral_1h_input_tokens": 0 },
        });
        let whole = json!({
            "type": "message", "id": self.id("msg"), "role": "assistant", "model": self.request.model(),
            "content": [block], "stop_reason": stop, "stop_sequence": null, "usage": usage,
        });
        if !self.request.streams() {
            return Payload::json(200, &whole);
        }
        let first_usage = with(&usage, json!({ "output_tokens": 1 }));
        let begun = with(&whole, json!({ "content": [], "stop_reason": null, "usage": first_usage }));
        let ended = json!({ "stop_reason": stop, "stop_sequence": null });
        Payload::events(&[
            json!({ "type": "message_start", "message": begun }),
            json!({ "type": "content_block_start", "index": 0, "content_block": with(&block, blank) }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": ended, "usage": { "output_tokens": tokens.output } }),
            json!({ "type": "message_stop" }),
        ])
    }

    fn gemini(&self) -> Payload {
        let part = match self.tool {
            None => json!({ "text": self.text }),
            Some((name, input)) => json!({ "functionCall": { "name": name, "args": input } }),
        };
        let (tokens, finish) = (self.step.usage, self.ending("STOP", "STOP", "MAX_TOKENS"));
        let whole = json!({
            "candidates": [{ "index": 0, "content": { "role": "model", "parts": [part] }, "finishReason": finish }],
            "usageMetadata": {
                "promptTokenCount": tokens.prompt(),
                "cachedContentTokenCount": tokens.cache_read,
                "candidatesTokenCount": tokens.output,
                "totalTokenCount": tokens.prompt() + tokens.output,
            },
        });
        if self.request.streams() { Payload::events(&[whole]) } else { Payload::json(200, &whole) }
    }

    fn ollama(&self) -> Payload {
        let mut message = json!({ "role": "assistant", "content": self.text });
        if let Some((name, input)) = self.tool {
            message["tool_calls"] = json!([{ "function": { "name": name, "arguments": input } }]);
        }
        let begun = json!({ "model": self.request.model(), "message": message, "done": false });
        let whole = with(
            &begun,
            json!({
                "done": true,
                "done_reason": self.ending("stop", "stop", "length"),
                "prompt_eval_count": self.step.usage.prompt(),
                "eval_count": self.step.usage.output,
            }),
        );
        if !self.request.streams() {
            return Payload::json(200, &whole);
        }
        let ended = with(&whole, json!({ "message": { "role": "assistant", "content": "" } }));
        Payload { content_type: "application/x-ndjson", ..Payload::json(200, &format!("{begun}\n{ended}\n")) }
    }
}
