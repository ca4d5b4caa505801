//! `consort doctor`: whether a deployment works, and what to do where it does not.

use anyhow::{Result, ensure};
use consort_protocol::{ConversationResponse, Discovery, Health, Problem};
use reqwest::{Method, StatusCode, Version};

use super::{Remote, Site, describe, mention};

pub async fn run(site: Site) -> Result<()> {
    let remote = site.connect()?;
    let Discovery { name, version, .. } = remote.get("/api").await?;
    mention(&format!("{name} {version} is at {}\n", remote.url));
    let response = remote.reach(remote.request(Method::GET, "/api/health?deep=1")).await?;
    if ![StatusCode::OK, StatusCode::SERVICE_UNAVAILABLE].contains(&response.status()) {
        return Err(remote.refusal(response).await);
    }
    let checks =
        response.json::<Health>().await?.checks.into_iter().map(|(name, check)| match check.ok {
            true => (name, Ok(check.detail)),
            false => {
                (name, Err(Problem { fix: check.fix, ..Problem::run_failed(check.detail) }.into()))
            }
        });
    // These two pass through the front door, so only a client can check them.
    let front =
        [("site".to_owned(), page(&remote).await), ("socket".to_owned(), socket(&remote).await)];
    report(checks.chain(front))
}

/// Prints a line for each outcome, and fails if any did.
pub(super) fn report(outcomes: impl IntoIterator<Item = (String, Result<String>)>) -> Result<()> {
    let mut failed = Vec::new();
    for (name, outcome) in outcomes {
        let (verdict, said) = outcome
            .as_ref()
            .map_or_else(|error| ("FAILED", describe(error)), |detail| ("ok", detail.clone()));
        mention(&format!(
            "{verdict:<8}{name:<12}{}\n",
            said.replace('\n', &format!("\n{:20}", ""))
        ));
        failed.extend(outcome.is_err().then_some(name));
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

async fn page(remote: &Remote) -> Result<String> {
    let status = remote.reach(remote.http.get(&remote.url)).await?.status();
    let missing = Problem::run_failed(format!("It answered {status}."))
        .fix("Use the stack's Url output. If you did, deploy again, which uploads the site.");
    ensure!(status.is_success(), missing);
    Ok("It is served.".to_owned())
}

async fn socket(remote: &Remote) -> Result<String> {
    let path = format!("/api/conversations/{}", remote.new_conversation().await?);
    let ConversationResponse { conversation } = remote.get(&path).await?;
    let upgrade = (remote.http.get(format!("{}{}", remote.url, conversation.agent_path)))
        .version(Version::HTTP_11)
        .query(&[("token", &remote.token)])
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==");
    let answered = remote.reach(upgrade).await.map(|response| response.status());
    remote.delete(&path).await?;
    let status = answered?;
    let refused = Problem::run_failed(format!("It answered {status}.")).fix(
        "Let WebSockets through any proxy on the way. Until then the page uses server-sent events.",
    );
    ensure!(status == StatusCode::SWITCHING_PROTOCOLS, refused);
    Ok("It opens.".to_owned())
}
