//! Images in messages.

use crate::kit::*;

async fn attach(user: &User, bytes: Vec<u8>) -> Value {
    user.send_file("/api/attachments", "picture.png", bytes).await.ok()["attachment"]["id"].take()
}

#[tokio::test]
async fn a_large_image_is_scaled_for_the_model_and_kept_whole_for_its_owner() {
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("Noise.")]);
    let (user, large) = (world.user().await, png(8_200, 200));
    assert!(large.len() > 4_500_000);
    let (upload, _) = user.presign("wide.png", large.len(), large.clone()).await;
    let image = user.post("/api/attachments", json!({"uploadId": upload})).await.ok()["attachment"]
        ["id"]
        .take();
    let conversation = user.conversation().await;
    let mut socket = conversation.open().await;
    socket.chat(json!({"text": "What is this?", "attachments": [image]})).await.answer();

    for provider in ["bedrock", "anthropic", "openai"] {
        world.use_model(provider).await;
        socket.chat(json!({"text": "And now?"})).await.answer();
        assert_eq!(
            world.doubles.calls(Who::Orchestrator).pop().unwrap().prompt.images().len(),
            1,
            "{provider}"
        );
    }
    let path = format!("/api/attachments/{}", text(&image));
    let served = user.get(&path).await;
    assert!(served.bytes == large);
    assert_eq!(
        (served.header("content-type"), served.header("cache-control")),
        ("image/png", "private, max-age=300")
    );
    let other = world.user().await;
    other.get(&path).await.refused(404);
    other
        .conversation()
        .await
        .post(json!({"text": "Theirs", "attachments": [image]}))
        .await
        .refused(404);

    user.delete(&format!("/api/conversations/{}", conversation.id)).await.ok();
    eventually("the image to go", async || (user.get(&path).await.status == 404).then_some(()))
        .await;
}

#[tokio::test]
async fn each_format_is_taken_up_to_six_in_a_message() {
    use image::ImageFormat::*;
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("Seen.")]);
    let conversation = world.user().await.conversation().await;
    let mut ids = Vec::new();
    for format in [Png, Jpeg, Gif, WebP, Png, Png, Png] {
        let mut bytes = std::io::Cursor::new(Vec::new());
        image::RgbImage::new(8, 8).write_to(&mut bytes, format).unwrap();
        ids.push(attach(&conversation.user, bytes.into_inner()).await);
    }
    assert_has(
        text(
            &conversation.post(json!({"text": "x", "attachments": ids})).await.refused(400)["message"],
        ),
        "at most 6",
    );
    conversation.stream(json!({"attachments": ids[..6]})).await.finish().await.answer();
    assert_eq!(world.doubles.calls(Who::Orchestrator)[0].prompt.images().len(), 6);
    assert_eq!(conversation.messages().await[0]["attachments"], json!(ids[..6]));
}

#[tokio::test]
async fn what_is_not_a_fit_image_is_refused() {
    let world = World::start().await;
    let user = world.user().await;
    for (bytes, cause) in [
        (b"<svg onload=run()/>".to_vec(), "not a PNG"),
        (png(64, 64)[..500].to_vec(), "could not be read"),
    ] {
        assert_has(
            text(&user.send_file("/api/attachments", "a.png", bytes).await.refused(400)["message"]),
            cause,
        );
    }
    let (upload, _) = user.presign("big.png", 6 << 20, vec![0; 6 << 20]).await;
    assert_has(
        text(
            &user.post("/api/attachments", json!({"uploadId": upload})).await.refused(413)["message"],
        ),
        "5 MB",
    );
}

#[tokio::test]
async fn an_earlier_image_does_not_shut_out_a_model_that_takes_none() {
    let world = World::start().await;
    for (status, words) in [
        (400, "This model doesn't support the image content block."),
        (500, "image input is not supported"),
    ] {
        world.doubles.script_with(Who::Orchestrator, move |seen| {
            match seen.prompt.images().len() {
                0 => say("Words only."),
                _ => refuse(status, words),
            }
        });
        let conversation = world.user().await.conversation().await;
        let (image, mut socket) =
            (attach(&conversation.user, png(8, 8)).await, conversation.open().await);
        assert_has(
            text(&socket.chat(json!({"text": "Look", "attachments": [image]})).await.last()["fix"]),
            "without images",
        );
        assert_eq!(
            socket.chat(json!({"text": "Never mind"})).await.answer()["content"],
            "Words only."
        );
    }
}
