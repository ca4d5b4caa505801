//! Search over a user's conversations.

use crate::kit::*;

pub async fn said(user: &User, question: &str, answer: &str) -> Conversation {
    let conversation = user.conversation().await;
    conversation.import(json!([{"role": "user", "content": question}, {"role": "assistant", "content": answer}])).await;
    conversation
}

pub async fn found(user: &User, query: &str) -> Value {
    user.get(&format!("/api/search?query={query}")).await.ok()["results"].take()
}

#[tokio::test]
async fn a_message_or_title_is_found_once_it_is_stored_and_never_once_deleted() {
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("Lapwings nest in fields.")]);
    for in_process in [2_000, 0] {
        world.configure(json!({"limits": {"inProcessPassages": in_process}})).await;
        let user = world.user().await;
        let long = format!(
            "{}The kiln cools overnight. {}",
            "Some words. ".repeat(300),
            "More words. ".repeat(300)
        );
        let (pottery, trip) =
            (said(&user, "Pottery?", &long).await, said(&user, "我想去京都旅行", "好").await);
        let results = found(&user, "kilns").await;
        assert_eq!(each(&results, "messageId"), json!([pottery.messages().await[1]["id"]]));
        assert!(
            text(&results[0]["snippet"]).contains("kiln cools")
                && text(&results[0]["snippet"]).len() < 250
        );
        assert_eq!(each(&found(&user, "京都").await, "conversationId"), json!([trip.id]));
        assert_eq!(found(&world.user().await, "kiln").await, json!([]));

        user.patch(&format!("/api/conversations/{}", trip.id), json!({"title": "Autumn plans"}))
            .await
            .ok();
        assert_eq!(each(&found(&user, "autumn").await, "messageId"), json!([null]));
        let answer = pottery.ask("And birds?").await.answer()["messageId"].clone();
        assert_eq!(each(&found(&user, "lapwing").await, "messageId"), json!([answer]));

        user.delete(&pottery.at(&format!("/api/messages/{}", text(&answer)))).await.ok();
        user.delete(&format!("/api/conversations/{}", trip.id)).await.ok();
        assert_eq!(
            each(&found(&user, "lapwing+京都+autumn+kiln").await, "conversationId"),
            json!([pottery.id])
        );
        user.get("/api/search?query=+").await.refused(400);
    }
}

#[tokio::test]
async fn a_question_is_answered_from_history_and_cites_its_messages() {
    let world = World::start().await;
    world.doubles.script(Who::History, [say("At 1,220 degrees [cite:1][cite:7].")]);
    let user = world.user().await;
    let conversation = said(&user, "I fire the glaze at 1,220 degrees", "Good.").await;
    let reply =
        user.post("/api/search-ai", json!({"query": "How hot do I fire my glaze?"})).await.ok();
    assert_eq!(
        (
            text(&reply["answer"]),
            each(&reply["sources"], "messageId"),
            text(&reply["sources"][0]["conversationId"])
        ),
        (
            "At 1,220 degrees [1].",
            json!([conversation.messages().await[0]["id"]]),
            &*conversation.id
        )
    );
    assert_eq!(
        user.post("/api/search-ai", json!({"query": "Zebras?"})).await.ok()["sources"],
        json!([])
    );
    assert_eq!(world.doubles.callers(), [Who::History]);
}
