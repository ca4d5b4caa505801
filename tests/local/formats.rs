//! Data folders that released versions wrote, each of which must still open whole.
//!
//! `tests/fixtures/format-N.zip` holds a folder, its users' tokens, and what they read from it then.

use std::io::{Cursor, Write};

use consort::local::database::Database;
use zip::write::SimpleFileOptions;

use crate::kit::*;
use crate::scenarios::accounts::PASSWORD;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");

fn fixture(format: usize) -> String {
    format!("{FIXTURES}/format-{format}.zip")
}

/// Whether `now` has everything of `then`. A later version may add fields.
fn keeps(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), _) => {
            then.iter().all(|(name, then)| name == "wsUrl" || keeps(then, &now[name]))
        }
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(then, now)| keeps(then, now))
        }
        _ => then == now,
    }
}

async fn read(user: &User, path: &str) -> Value {
    let response = user.get(path).await;
    assert_eq!(response.status, 200, "{path}: {}", response.text());
    serde_json::from_slice(&response.bytes)
        .unwrap_or_else(|_| json!(consort_store::digest(&response.bytes)))
}

/// Sessions would have lapsed since the folder was written.
fn renew_sessions(local: &LocalHost) {
    for mut item in local.items().into_iter().filter(|item| item.get("validUntil").is_some()) {
        let until = consort_store::system_clock()() + 86_400_000;
        (item["validUntil"]["N"], item["expires"]["N"]) =
            (json!(until.to_string()), json!((until / 1_000).to_string()));
        put(local, item);
    }
}

fn put(local: &LocalHost, item: Value) {
    let database = Database::open(&local.data().join("table.sqlite")).unwrap();
    assert_eq!(
        database
            .answer("PutItem", json!({"TableName": "consort", "Item": item}).to_string().as_bytes())
            .0,
        200
    );
}

#[tokio::test]
async fn the_data_of_each_released_format_opens_whole_and_can_be_used_and_erased() {
    for format in 1..=consort_migrations::ALL.len() {
        let mut world = World::local(&[]).await;
        let local = world.local.as_mut().unwrap();
        local.stop().await;
        std::fs::remove_dir_all(local.data()).unwrap();
        zip::ZipArchive::new(std::fs::File::open(fixture(format)).unwrap())
            .unwrap()
            .extract(local.data())
            .unwrap();
        let recorded: Value =
            serde_json::from_slice(&std::fs::read(local.data().join("recorded.json")).unwrap())
                .unwrap();
        renew_sessions(local);
        world.restart().await;

        world.doubles.script(Who::Orchestrator, [say("Still here.")]);
        for person in recorded.as_array().unwrap() {
            let user = world.stranger().holding(&person["token"]);
            for (path, then) in person["read"].as_object().unwrap() {
                let now = read(&user, path).await;
                assert!(keeps(then, &now), "format {format}, {path}:\nthen {then}\nnow {now}");
            }
            if person["username"].is_string() {
                user.post(
                    "/api/login",
                    json!({"username": person["username"], "password": PASSWORD}),
                )
                .await
                .ok();
            }
            let conversation = Conversation {
                user: user.clone(),
                id: text(&person["conversation"]).to_owned(),
                path: String::new(),
            };
            conversation.stream(json!({"text": "And now?"})).await.finish().await.answer();
            user.delete("/api/account").await.ok();
            let own =
                |place: &String| !place.starts_with("AUDIT#") && !place.starts_with("WATCHDOG");
            eventually("the erasure", async || {
                (!world.holding(&[text(&person["id"])]).await.iter().any(own)).then_some(())
            })
            .await;
        }
    }
}

#[tokio::test]
async fn a_token_of_the_first_format_works_before_the_migration_has_reached_it() {
    let world = World::local(&[]).await;
    let [pk, owner, kind] =
        [format!("TOKEN#{}", consort_store::digest("ck_old")), "early".into(), "user".into()]
            .map(|text: String| json!({"S": text}));
    put(
        world.local.as_ref().unwrap(),
        json!({"pk": pk, "sk": {"S": "TOKEN"}, "owner": owner, "kind": kind, "role": kind}),
    );
    assert_eq!(
        world.stranger().holding(&json!("ck_old")).get("/api/me").await.ok()["userId"],
        "early"
    );
}

#[tokio::test]
#[ignore = "writes the fixture of a new format"]
async fn write_the_fixture() {
    let mut world = World::local(&[]).await;
    world.configure(json!({"limits": {"maxSubtasks": 3}})).await;
    let (named, mut recorded) = (world.user().await, Vec::new());
    let signed_up =
        named.post("/api/signup", json!({"username": "Named", "password": PASSWORD})).await.status
            == 200;
    for (user, username) in [(world.guest().await, None), (named, signed_up.then_some("Named"))] {
        let write =
            Script::default().call("write_file", json!({"path": "sum.txt", "content": "42"}));
        world.doubles.script(
            Who::Orchestrator,
            [delegate(json!([{"id": "a", "agent": "rag", "input": "heron"}]))],
        );
        world.doubles.script(Who::Rag, [say("Grey [1]."), say("Grey indeed [1].")]);
        world.doubles.script(Who::Code, [write, say("Written.")]);
        let document = user.upload("héron.md", "# Birds\n\nThe heron is grey.").await;
        let image =
            user.send_file("/api/attachments", "dot.png", png(4, 4)).await.ok()["attachment"]
                .take();
        user.post("/api/memories", json!({"text": "Watches birds"})).await.ok();
        let id =
            user.patch("/api/me", json!({"instructions": "Be brief."})).await.ok()["userId"].take();
        let conversation = user.conversation().await;
        let mut socket = conversation.open().await;
        let first = socket.chat(json!({"text": "The heron?", "attachments": [image["id"]]})).await;
        socket.chat(json!({"regenerate": first.answer()["messageId"]})).await.answer();
        socket.chat(json!({"text": "Write it down", "mode": "agent"})).await.answer();
        eventually("the background work", async || {
            (world.holding(&["CHORES#"]).await.is_empty()).then_some(())
        })
        .await;
        let paths = [
            "/api/conversations".to_owned(),
            "/api/documents".to_owned(),
            "/api/memories".to_owned(),
            "/api/documents/search?query=heron".to_owned(),
            conversation.at("/api/messages"),
            format!("/api/runs/{}", text(&first.answer()["runId"])),
            format!("/api/documents/{}/file", text(&document["id"])),
            format!("/api/attachments/{}", text(&image["id"])),
            format!("/api/conversations/{}/files/sum.txt", conversation.id),
        ];
        let mut seen = json!({"/api/me": {"userId": id, "instructions": "Be brief."}});
        for path in paths {
            seen[&path] = read(&user, &path).await;
        }
        // These follow the date, and the ranking of the day.
        seen["/api/memories"]["memories"][0].as_object_mut().unwrap().remove("status");
        seen["/api/documents/search?query=heron"]["results"][0]
            .as_object_mut()
            .unwrap()
            .remove("score");
        recorded.push(json!({"id": id, "token": user.token, "username": username, "conversation": conversation.id, "read": seen}));
    }
    let local = world.local.as_mut().unwrap();
    local.stop().await;
    let format = local.items().into_iter().find(|item| item["sk"]["S"] == "FORMAT").unwrap();
    std::fs::write(local.data().join("recorded.json"), json!(recorded).to_string()).unwrap();
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for file in walkdir::WalkDir::new(local.data())
        .into_iter()
        .flatten()
        .filter(|file| file.path().is_file())
    {
        archive
            .start_file_from_path(
                file.path().strip_prefix(local.data()).unwrap(),
                SimpleFileOptions::default(),
            )
            .unwrap();
        archive.write_all(&std::fs::read(file.path()).unwrap()).unwrap();
    }
    // A released fixture is never written again.
    let mut file =
        std::fs::File::create_new(fixture(text(&format["version"]["N"]).parse().unwrap())).unwrap();
    file.write_all(&archive.finish().unwrap().into_inner()).unwrap();
}
