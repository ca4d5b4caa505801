//! Calls every operation of the OpenAPI document as someone who has no right to it.

use reqwest::Method;

use super::accounts::{fresh_name, invite, member};
use crate::kit::*;

const SECRET: &str = "zebrafinch";
/// What may be called with no token.
const PUBLIC: [&str; 8] = [
    "GET /api",
    "GET /api/health",
    "GET /api/openapi.json",
    "GET /api/sso/callback",
    "GET /api/sso/start",
    "POST /api/login",
    "POST /api/session",
    "POST /api/signup",
];

/// The owner's things, by the part of a path that comes before `{id}`, or by a field's name.
async fn belongings(world: &World, owner: &User, owner_id: &str) -> Value {
    world.doubles.script(Who::DeepPlan, [say("query")]);
    world.doubles.script(Who::Reflect, [say("")]);
    world.doubles.script(Who::Report, [say(SECRET)]);
    world.doubles.script(Who::History, [say("Nothing.")]);
    world.doubles.script(Who::Orchestrator, [say("Nothing.")]);
    world.doubles.page("query", "A page.");
    let write =
        Script::default().call("write_file", json!({"path": "notes.txt", "content": SECRET}));
    world.doubles.script(Who::Code, [write, say(SECRET)]);
    let conversation =
        owner.post("/api/conversations", json!({"title": SECRET})).await.ok()["conversation"]
            .take();
    let conversation = Conversation {
        user: owner.clone(),
        id: text(&conversation["id"]).to_owned(),
        path: text(&conversation["agentPath"]).to_owned(),
    };
    let mut socket = conversation.open().await;
    socket.chat(json!({"text": SECRET, "mode": "agent"})).await.answer();
    let report = socket.chat(json!({"text": SECRET, "mode": "deep"})).await;
    owner.patch("/api/me", json!({"instructions": SECRET})).await.ok();
    let memory =
        owner.post("/api/memories", json!({"text": SECRET})).await.ok()["memory"]["id"].take();
    json!({
        "conversations": conversation.id,
        "conversationId": conversation.id,
        "messages": report.answer()["messageId"],
        "runs": report.answer()["runId"],
        "runId": report.answer()["runId"],
        "reports": report.answer()["runId"],
        "documents": owner.upload("notes.txt", SECRET).await["id"],
        "attachments": owner.send_file("/api/attachments", "a.png", png(8, 8)).await.ok()["attachment"]["id"],
        "uploadId": owner.presign("big.txt", SECRET.len(), SECRET.into()).await.0,
        "memories": memory,
        "ids": [memory],
        "keys": owner.post("/api/keys", json!({"name": SECRET})).await.ok()["keyId"],
        "invites": invite(world).await["id"],
        "models": "consort",
        "users": owner_id,
        "userId": owner_id,
    })
}

/// A request that is as valid as the document can make it, and names the owner's things wherever it can.
fn aimed(
    document: &Value,
    path: &str,
    operation: &Value,
    things: &Value,
) -> (String, Option<Value>) {
    let before_id = path.split("/{id}").next().unwrap().rsplit('/').next().unwrap();
    let id = if path.contains("{id}") { text(&things[before_id]) } else { "" };
    let mut target =
        path.replace("{id}", id).replace("{*path}", "notes.txt").replace("{path}", "notes.txt")
            + "?";
    for parameter in operation["parameters"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|parameter| parameter["in"] == "query")
    {
        match text(&parameter["name"]) {
            "query" => target += &format!("query={}&", SECRET.to_uppercase()),
            name => target.extend(things[name].as_str().map(|id| format!("{name}={id}&"))),
        }
    }
    let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
    (target, schema.is_object().then(|| example(document, schema, "", things)))
}

fn example(document: &Value, schema: &Value, name: &str, things: &Value) -> Value {
    if let Some(pointer) = schema["$ref"].as_str() {
        return example(document, document.pointer(&pointer[1..]).unwrap(), name, things);
    }
    if let Some(parts) = schema["allOf"].as_array() {
        return parts
            .iter()
            .flat_map(|part| example(document, part, name, things).as_object().unwrap().clone())
            .collect();
    }
    let wanted = |name: &&String| {
        !things[*name].is_null()
            || ["text", "title"].contains(&name.as_str())
            || schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)))
    };
    match (&things[name], schema["type"].as_str().or(schema["type"][0].as_str())) {
        (_, Some("array")) if name != "ids" => json!([]),
        (Value::Null, Some("object")) => {
            let fields = schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| wanted(name));
            fields
                .map(|(name, field)| (name.clone(), example(document, field, name, things)))
                .collect()
        }
        (Value::Null, Some("boolean")) => json!(false),
        (Value::Null, Some("integer" | "number")) => json!(1),
        (Value::Null, _) => json!(SECRET.to_uppercase()),
        (thing, _) => thing.clone(),
    }
}

#[tokio::test]
async fn no_route_shows_or_changes_anything_for_a_caller_with_no_right_to_it() {
    let world = World::start().await;
    let (owner, owner_id) = member(&world, &fresh_name()).await;
    let things = belongings(&world, &owner, &owner_id).await;
    let document = world.stranger().get("/api/openapi.json").await.ok();
    let operations: Vec<(Method, &String, &Value)> =
        (document["paths"].as_object().unwrap().iter())
            .flat_map(|(path, methods)| {
                methods.as_object().unwrap().iter().map(move |(method, operation)| {
                    (method.to_uppercase().parse().unwrap(), path, operation)
                })
            })
            .collect();
    let all_of_it = async || {
        let mut seen = Vec::new();
        // What the owner reads must be there to be leaked, and must be the same afterwards.
        for (_, path, operation) in operations.iter().filter(|(method, path, _)| {
            method == Method::GET && !PUBLIC.contains(&format!("GET {path}").as_str())
        }) {
            let reader = if path.starts_with("/api/admin") { &world.admin } else { &owner };
            let read = reader.get(&aimed(&document, path, operation, &things).0).await;
            assert_eq!(read.status, 200, "{path}: {}", read.text());
            // These grow with anyone's use.
            let busy = ["/usage", "/me", "/audit", "/admin/users", "/admin/keys", "/dead-letters"]
                .iter()
                .any(|end| path.ends_with(end));
            seen.extend((!busy).then(|| (path.to_string(), read.text())));
        }
        seen
    };
    let mut before = Vec::new();
    eventually("the background work to end", async || {
        (std::mem::replace(&mut before, all_of_it().await) == before).then_some(())
    })
    .await;

    let mut other = world.user().await;
    for (method, path, operation) in &operations {
        let (name, (target, body)) =
            (format!("{method} {path}"), aimed(&document, path, operation, &things));
        let call = async |caller: &User| {
            let request =
                caller.request(method.clone(), &target).header("accept", "application/json");
            let response =
                Response::of(body.iter().fold(request, |request, body| request.json(body))).await;
            assert!(
                response.status < 500 && !response.text().contains(SECRET),
                "{name}: {} {:.300}",
                response.status,
                response.text()
            );
            response.status
        };
        if PUBLIC.contains(&name.as_str()) {
            // Following it would leave for the provider.
            if *path != "/api/sso/start" {
                call(&world.stranger()).await;
            }
            continue;
        }
        assert_eq!(
            [
                call(&world.stranger()).await,
                call(&world.stranger().holding(&json!("ck_wrong"))).await
            ],
            [401, 401],
            "{name}"
        );
        let (status, named) = (call(&other).await, format!("{target}{body:?}"));
        let names_theirs = ["conversations", "documents", "attachments", "uploadId", "keys"]
            .iter()
            .any(|kind| named.contains(text(&things[kind])));
        match () {
            () if path.starts_with("/api/admin") => assert_eq!(status, 403, "{name}"),
            () if path.starts_with("/v1/models") => assert_eq!(status, 200),
            () if path.contains("{id}") || names_theirs => assert_eq!(status, 404, "{name}"),
            () => {}
        }
        if name == "DELETE /api/account" {
            other = world.user().await;
        }
    }
    assert!(operations.len() > 70);
    assert_eq!(all_of_it().await, before);
    assert_eq!(owner.get("/api/me").await.ok()["instructions"], SECRET);
}
