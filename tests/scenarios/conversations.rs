//! Working in conversations: titles, lists, variants, deletion, import and export.

use crate::kit::*;

/// A conversation in which the model answers each question with "Re " and the question.
pub async fn echoing(world: &World, questions: &[&str]) -> (Conversation, Socket) {
    world.doubles.script_with(Who::Orchestrator, |seen| {
        say(&format!("Re {}", seen.prompt.text().lines().last().unwrap()))
    });
    let conversation = world.user().await.conversation().await;
    let mut socket = conversation.open().await;
    for question in questions {
        socket.chat(json!({"text": question})).await.answer();
    }
    (conversation, socket)
}

pub async fn said(conversation: &Conversation) -> Value {
    each(&conversation.messages().await, "content")
}

pub async fn choose(conversation: &Conversation, id: &Value) {
    conversation
        .user
        .patch(&format!("/api/messages/{}", text(id)), json!({"conversationId": conversation.id}))
        .await
        .ok();
}

pub async fn remove(conversation: &Conversation, id: &Value) {
    conversation.user.delete(&conversation.at(&format!("/api/messages/{}", text(id)))).await.ok();
}

#[tokio::test]
async fn a_title_is_written_unless_the_user_has_given_one() {
    let world = World::start().await;
    let (written, _) = echoing(&world, &["About herons"]).await;
    world.settled(&written.user).await;
    assert_eq!(written.details().await["title"], "A written title");
    let asked = |words: &'static str| {
        world
            .doubles
            .calls(Who::Title)
            .into_iter()
            .filter(move |call| call.prompt.text().contains(words))
    };
    written.ask("Still on herons").await.answer();
    world.settled(&written.user).await;
    assert_eq!((asked("About herons").count(), asked("Still on").count()), (1, 0));

    // The user renames it while the model is still writing.
    let gate = Gate::default();
    world.doubles.script(Who::Title, [Script::default().wait(&gate).say("Too late")]);
    let (named, _) = echoing(&world, &["About egrets"]).await;
    eventually("the title's call", async || asked("About egrets").next()).await;
    let path = format!("/api/conversations/{}", named.id);
    named.user.patch(&path, json!({"title": " My\nown "})).await.ok();
    gate.open();
    world.settled(&named.user).await;
    assert_eq!(named.details().await["title"], "My own");
}

#[tokio::test]
async fn conversations_are_listed_by_last_use_in_pages() {
    let world = World::start().await;
    let (first, mut socket) = echoing(&world, &[]).await;
    let mut ids = Vec::new();
    for _ in 0..4 {
        ids.insert(0, first.user.conversation().await.id);
    }
    socket.chat(json!({"text": "Back again"})).await.answer();
    ids.insert(0, first.id.clone());
    let (listed, pages) = first.user.all("/api/conversations?limit=2", "conversations").await;
    assert_eq!((each(&listed, "id"), pages), (json!(ids), 3));
    first.user.get("/api/conversations?cursor=nonsense").await.refused(400);
}

#[tokio::test]
async fn an_edit_starts_a_branch_and_either_can_be_chosen() {
    let world = World::start().await;
    let (conversation, mut socket) = echoing(&world, &["a", "b", "c"]).await;
    let before = conversation.messages().await;
    socket.chat(json!({"text": "B", "editOf": before[2]["id"]})).await.answer();

    let after = conversation.messages().await;
    assert_eq!(each(&after, "content"), json!(["a", "Re a", "B", "Re B"]));
    assert_eq!(after[2]["variants"], json!([before[2]["id"], after[2]["id"]]));
    assert_eq!(world.doubles.calls(Who::Orchestrator)[3].prompt.text(), "a\nRe a\nB");

    choose(&conversation, &before[2]["id"]).await;
    socket.chat(json!({"text": "d"})).await.answer();
    assert_eq!(
        said(&conversation).await,
        json!(["a", "Re a", "b", "Re b", "c", "Re c", "d", "Re d"])
    );
    // A tab that still shows the other branch takes the conversation back there.
    socket.chat(json!({"regenerate": after[3]["id"]})).await.answer();
    assert_eq!(said(&conversation).await, each(&after, "content"));
}

#[tokio::test]
async fn regenerating_adds_a_variant_of_the_answer_alone() {
    let world = World::start().await;
    world.doubles.script(Who::Code, [say("One"), say("Two")]);
    let conversation = world.user().await.conversation().await;
    let mut socket = conversation.open().await;
    let first =
        socket.chat(json!({"text": "Go", "mode": "agent"})).await.answer()["messageId"].clone();
    let second = socket.chat(json!({"regenerate": first})).await.answer()["messageId"].clone();

    let messages = conversation.messages().await;
    assert_eq!(
        (each(&messages, "content"), &messages[1]["variants"]),
        (json!(["Go", "Two"]), &json!([first, second]))
    );
    assert_lacks(&world.doubles.calls(Who::Code)[1].prompt.text(), "One");
    choose(&conversation, &first).await;
    assert_eq!(
        each(&conversation.open().await.history["messages"], "content"),
        json!(["Go", "One"])
    );
}

#[tokio::test]
async fn deleting_a_pair_keeps_what_followed_and_the_model_forgets_it() {
    let world = World::start().await;
    let (conversation, mut socket) = echoing(&world, &["a", "secret", "c", "d"]).await;
    let before = conversation.messages().await;
    remove(&conversation, &before[3]["id"]).await;
    remove(&conversation, &before[6]["id"]).await;
    socket.chat(json!({"text": "e"})).await.answer();

    let after = conversation.messages().await;
    assert_eq!(
        (each(&after, "content"), &after[2]["parentId"]),
        (json!(["a", "Re a", "c", "Re c", "e", "Re e"]), &before[1]["id"])
    );
    assert_eq!(world.doubles.calls(Who::Orchestrator)[4].prompt.text(), "a\nRe a\nc\nRe c\ne");
    assert_eq!(conversation.open().await.history["messages"], after);
    let (backwards, pages) = conversation
        .user
        .all(&(conversation.at("/api/messages") + "&backwards=true&limit=2"), "messages")
        .await;
    assert_eq!(
        (each(&backwards, "content"), pages),
        (json!(["e", "Re e", "c", "Re c", "a", "Re a"]), 3)
    );
    let trace = format!("/api/runs/{}", text(&before[3]["runId"]));
    eventually("its trace to go", async || {
        (conversation.user.get(&trace).await.status == 404).then_some(())
    })
    .await;
}

#[tokio::test]
async fn deleting_an_edited_question_cuts_off_no_other_branch() {
    let world = World::start().await;
    let (conversation, mut socket) = echoing(&world, &["a"]).await;
    let original = conversation.messages().await[0]["id"].take();
    let edit = async |socket: &mut Socket, text: &str| {
        socket.chat(json!({"text": text, "editOf": original})).await.0[0]["messageId"].take()
    };
    remove(&conversation, &edit(&mut socket, "b").await).await;
    assert_eq!(said(&conversation).await, json!(["a", "Re a"]));

    let followed = edit(&mut socket, "c").await;
    socket.chat(json!({"text": "d"})).await.answer();
    remove(&conversation, &followed).await;
    let messages = conversation.messages().await;
    assert_eq!(
        (each(&messages, "content"), &messages[0]["variants"]),
        (json!(["d", "Re d"]), &json!([original, messages[0]["id"]]))
    );
}

#[tokio::test]
async fn deleting_a_conversation_stops_its_run() {
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("So far").hang()]);
    let conversation = world.user().await.conversation().await;
    conversation.post(json!({"text": "Go"})).await.ok();
    let call = world.doubles.call(Who::Orchestrator, 0).await;
    conversation
        .user
        .put(&conversation.at("/api/messages"), json!({"messages": []}))
        .await
        .refused(409);
    conversation.user.delete(&format!("/api/conversations/{}", conversation.id)).await.ok();

    patiently("the model to be hung up on", call.closed.opened()).await;
    conversation.user.get(&conversation.at("/api/messages")).await.refused(404);
    assert_eq!(conversation.user.get("/api/conversations").await.ok()["conversations"], json!([]));
}

#[tokio::test]
async fn exports_hold_the_sources_and_run_nothing_and_json_imports_again() {
    let world = World::start().await;
    let (conversation, _) = echoing(&world, &["Replaced"]).await;
    let user = &conversation.user;
    let source = json!({"n": 1, "title": "<script>title</script>", "passage": "Otters hold hands.", "url": "https://example.com/otters"});
    let answer = "**Yes** [1] <img src=x onerror=run()> ![a](https://example.com/leak.png) [b](javascript:run())";
    conversation.import(json!([{"role": "user", "content": "<script>run()</script>"}, {"role": "assistant", "content": answer, "sources": [source]}])).await;
    user.patch(
        &format!("/api/conversations/{}", conversation.id),
        json!({"title": "水獺 \"</title><script>"}),
    )
    .await
    .ok();
    let export = async |format: &str| {
        user.get(&format!("{}&format={format}", conversation.at("/api/export"))).await
    };

    for format in ["markdown", "txt", "html", "json"] {
        let file = export(format).await;
        assert_has(file.header("content-disposition"), "filename*=UTF-8''%E6%B0%B4");
        ["Otters hold hands.", "https://example.com/otters", "[1]"]
            .iter()
            .for_each(|part| assert_has(&file.text(), part));
        assert_lacks(&file.text(), "Replaced");
    }
    let html = export("html").await.text();
    assert_has(&html, "<strong>Yes</strong>");
    ["<script", "<img", "javascript:"].iter().for_each(|part| assert_lacks(&html, part));

    let copy = user.conversation().await;
    user.put(&copy.at("/api/messages"), export("json").await.ok()).await.ok();
    for field in ["role", "content", "sources", "createdAt"] {
        assert_eq!(
            each(&copy.messages().await, field),
            each(&conversation.messages().await, field)
        );
    }
    let unsafe_link = json!([{"role": "assistant", "content": "x", "sources": [{"n": 1, "title": "t", "passage": "p", "url": "javascript:run()"}]}]);
    user.put(&copy.at("/api/messages"), json!({"messages": unsafe_link})).await.refused(400);
    assert_eq!(copy.messages().await[1]["content"], answer);
}
