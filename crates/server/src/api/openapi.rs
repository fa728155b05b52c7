//! The OpenAPI document, made from the types that the handlers take and give.

use axum::http::Method;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{PLANS_PATH, Problem};

/// The errors that any route may answer with.
const PROBLEMS: [(u16, &str); 9] = [
    (400, "The request cannot be carried output as it is written."),
    (401, "It needs a token that has not been revoked."),
    (403, "The caller's role, the Host or the Origin does not allow it."),
    (404, "What it names is not there."),
    (408, "Its body came too slowly."),
    (409, "The plan has changed, or the Idempotency-Key was used for another request."),
    (413, "It is over 1 MB, or over 16 MB with a manifest of dbt."),
    (429, "Too many wrong tokens have come from this address."),
    (503, "The store or the system failed. It may work later."),
];

/// The document while routes are being added to it.
pub struct Document {
    paths: Value,
    /// Requests and responses need a generator each, because a field with a default is optional in a
    /// request and always present in a response.
    request_schemas: SchemaGenerator,
    response_schemas: SchemaGenerator,
}

/// The names that a request to one route may use.
pub struct KnownNames {
    pub parameters: Vec<String>,
    pub fields: Vec<String>,
}

impl Default for Document {
    fn default() -> Self {
        let settings = || {
            SchemaSettings::draft2020_12()
                .with(|settings| settings.definitions_path = "/components/schemas".into())
        };
        Self {
            paths: json!({}),
            request_schemas: settings().for_deserialize().into_generator(),
            response_schemas: settings().for_serialize().into_generator(),
        }
    }
}

impl Document {
    /// Adds a route, and returns its entry with the names that its requests may use.
    pub fn add<Params: JsonSchema, Body: JsonSchema, Output: JsonSchema>(
        &mut self,
        method: &Method,
        path: &str,
        name: &str,
        summary: &str,
    ) -> (&mut Value, KnownNames) {
        let params = Params::json_schema(&mut self.request_schemas).to_value();
        let body = Body::json_schema(&mut self.request_schemas).to_value();
        let output = self.response_schemas.subschema_for::<Output>().to_value();
        let role =
            if method == Method::GET || path == PLANS_PATH { "a viewer" } else { "an operator" };
        let mut operation = operation(path, &params, &body, output);
        operation["operationId"] = json!(name);
        operation["summary"] = json!(summary);
        operation["description"] = json!(format!("Needs {role}."));
        let entry = &mut self.paths[path][method.as_str().to_lowercase()];
        *entry = operation;
        let names = |schema: &Value| properties(schema).into_iter().map(|(name, _)| name).collect();
        (entry, KnownNames { parameters: names(&params), fields: names(&body) })
    }

    pub fn finish(&mut self) -> Value {
        let problem = self.response_schemas.subschema_for::<Problem>();
        let responses: Map<String, Value> = PROBLEMS
            .iter()
            .map(|(status, meaning)| {
                let content = json!({ Problem::MEDIA_TYPE: { "schema": problem } });
                (format!("Problem{status}"), json!({ "description": meaning, "content": content }))
            })
            .collect();
        let mut schemas = self.request_schemas.take_definitions(true);
        schemas.extend(self.response_schemas.take_definitions(true));
        json!({
            "openapi": "3.1.0",
            "info": { "title": "infill", "version": env!("CARGO_PKG_VERSION"), "license": { "name": env!("CARGO_PKG_LICENSE") } },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "schemas": schemas,
                "responses": responses,
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        })
    }
}

fn operation(path: &str, params: &Value, body: &Value, output: Value) -> Value {
    let parameter = |(name, mut schema): (String, Value)| {
        // An address cannot spell null, so an optional parameter has only its plain type.
        if let Some(types) = schema["type"].as_array() {
            schema["type"] = types[0].clone();
        }
        let is_in_path = path.contains(&format!("{{{name}}}"));
        let place = if is_in_path { "path" } else { "query" };
        json!({ "name": name, "in": place, "required": is_in_path, "schema": schema })
    };
    let mut success =
        json!({ "description": "Done.", "content": { "application/json": { "schema": output } } });
    if params["properties"].get("cursor").is_some() {
        success["headers"] = json!({ "Link": { "description": "The next page, if there is one.", "schema": { "type": "string" } } });
    }
    let parameters: Vec<Value> = properties(params).into_iter().map(parameter).collect();
    let mut operation = json!({ "parameters": parameters, "responses": { "200": success } });
    for (status, _) in PROBLEMS {
        operation["responses"][status.to_string()] =
            json!({ "$ref": format!("#/components/responses/Problem{status}") });
    }
    if !properties(body).is_empty() {
        let mut schema = body.clone();
        schema["additionalProperties"] = json!(false);
        let is_required = schema.get("required").is_some();
        operation["requestBody"] = json!({ "required": is_required, "content": { "application/json": { "schema": schema } } });
    }
    operation
}

fn properties(schema: &Value) -> Map<String, Value> {
    schema["properties"].as_object().cloned().unwrap_or_default()
}
