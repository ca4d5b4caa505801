//! The ways in that depend on how the host was started.

use reqwest::Method;

use crate::kit::*;
use crate::scenarios::accounts::{PASSWORD, sign_on};

async fn sign_up(as_who: &User, name: &str, invite: &Value) -> Response {
    as_who
        .post("/api/signup", json!({"username": name, "password": PASSWORD, "invite": invite}))
        .await
}

#[tokio::test]
async fn a_guest_who_signs_up_keeps_their_data_even_after_guests_are_shut_out() {
    let mut world = World::local(&[]).await;
    let [early, late] = [world.guest().await, world.guest().await];
    let kept = [early.conversation().await.id, late.conversation().await.id];
    early.post("/api/keys", json!({})).await.refused(403);
    let named = early.holding(&sign_up(&early, "early", &Value::Null).await.ok()["token"]);
    early.get("/api/me").await.refused(401);
    sign_up(&early, "again", &Value::Null).await.refused(401);

    world.local.as_mut().unwrap().set("CONSORT_ACCESS", "invite");
    world.kill("").await;
    late.get("/api/me").await.refused(401);
    sign_up(&late, "late", &Value::Null).await.refused(403);
    let invite = world.admin.post("/api/admin/invites", json!({})).await.ok();
    let invited =
        late.holding(&sign_up(&late, "late", &invite["invite"]["code"]).await.ok()["token"]);
    for (user, kept) in [named, invited].iter().zip(kept) {
        assert_eq!(
            each(&user.get("/api/conversations").await.ok()["conversations"], "id"),
            json!([kept])
        );
    }
}

#[tokio::test]
async fn only_the_first_invite_is_an_admins() {
    let world = World::local(&[("CONSORT_ACCESS", "invite")]).await;
    let anyone = world.stranger();
    assert_eq!(anyone.get("/api").await.ok()["signIn"], json!(["password", "sso", "apiKey"]));
    let invite = async || {
        world.admin.post("/api/admin/invites", json!({})).await.ok()["invite"]["code"].take()
    };
    for (name, code, role) in
        [("first", invite().await, "admin"), ("second", invite().await, "user")]
    {
        let user = anyone.holding(&sign_up(&anyone, name, &code).await.ok()["token"]);
        assert_eq!(user.get("/api/me").await.ok()["role"], role);
    }
}

#[tokio::test]
async fn with_no_allowed_domain_a_first_sign_on_needs_an_invite() {
    let world = World::local(&[("CONSORT_ACCESS", "invite"), ("CONSORT_OIDC_DOMAINS", "")]).await;
    let (anyone, claims) = (world.stranger(), json!({"sub": "anyone-at-all"}));
    assert_has(
        text(&sign_on(&world, &anyone, claims.clone(), "").await.refused(403)["fix"]),
        "invite",
    );
    let invite = world.admin.post("/api/admin/invites", json!({})).await.ok();
    let first = sign_on(
        &world,
        &anyone,
        claims.clone(),
        &format!("&invite={}", text(&invite["invite"]["code"])),
    )
    .await
    .ok();
    assert_eq!(sign_on(&world, &anyone, claims, "").await.ok()["userId"], first["userId"]);
}

#[tokio::test]
async fn new_accounts_are_limited_by_the_address_that_a_listed_proxy_saw() {
    let world = World::local(&[("CONSORT_PROXIES", "127.0.0.1")]).await;
    world.configure(json!({"limits": {"newAccountsPerHour": 1}})).await;
    let proxy = User::new(&world.url, "");
    let guest = async |forwarded: String| {
        Response::of(
            proxy.request(Method::POST, "/api/session").header("x-forwarded-for", forwarded),
        )
        .await
    };
    // One more can pass where the hour turns.
    let mut statuses = Vec::new();
    for n in 1..=3 {
        statuses.push(guest(format!("198.51.100.{n}, 2001:db8::{n}")).await.status);
    }
    assert!(statuses[0] == 200 && statuses.contains(&429), "{statuses:?}");
    guest("2001:db8:1::1".to_owned()).await.ok();
}

#[tokio::test]
async fn a_password_cannot_be_checked_without_the_pepper() {
    let mut world = World::local(&[]).await;
    let anyone = world.stranger();
    sign_up(&anyone, "someone", &Value::Null).await.ok();
    assert_eq!(
        (world.holding(&["$argon2id$"]).await.len(), world.holding(&[PASSWORD]).await.len()),
        (1, 0)
    );
    std::fs::write(world.local.as_ref().unwrap().data().join("pepper"), "another").unwrap();
    world.kill("").await;
    anyone
        .post("/api/login", json!({"username": "someone", "password": PASSWORD}))
        .await
        .refused(401);
}
