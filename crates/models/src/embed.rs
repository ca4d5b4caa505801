//! Embeddings, cached for each owner and paid for by the batch.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use consort_domain::error::{Context, Result, ensure};
use consort_domain::rank::unit;
use consort_domain::text::{fingerprint, tokens};

use crate::meter::{Charge, Tokens};
use crate::{Fault, Meter, Models};

/// Texts between two saves to the cache, which is the most that a failure can waste.
const BATCH: usize = 64;
const TRIES: u32 = 4;

#[async_trait]
pub trait Embedder: Send + Sync {
    /// `PROVIDER:MODEL`.
    fn name(&self) -> String;

    async fn embed(&self, texts: &[String]) -> Result<Embedding, Fault>;

    /// Known only for some models before the first call.
    fn dimensions(&self) -> Option<usize> {
        None
    }

    fn readiness(&self) -> Readiness {
        Readiness::Ready
    }

    /// How far the model's vectors can be relied on for `text`, from 0 to 1.
    fn trust(&self, _text: &str) -> f32 {
        1.0
    }
}

pub struct Embedding {
    pub vectors: Vec<Vec<f32>>,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Loading,
    Ready,
    Unavailable(String),
}

impl Models {
    pub fn embedder(&self) -> Option<&dyn Embedder> {
        self.embedder.as_deref()
    }

    /// Names the vector space in keys and index names. Vectors of two spaces are never compared.
    pub fn space(&self) -> Option<String> {
        self.embedder().map(|embedder| format!("{:016x}", fingerprint(&embedder.name())))
    }

    /// The space, if the model can be called now.
    pub fn ready_space(&self) -> Option<String> {
        self.space().filter(|_| {
            self.embedder().is_some_and(|embedder| embedder.readiness() == Readiness::Ready)
        })
    }

    /// A unit vector for each of `texts`.
    pub async fn embed(
        &self,
        meter: &Meter,
        purpose: &'static str,
        texts: &[String],
    ) -> Result<Vec<Vec<f32>>> {
        let (embedder, space) =
            self.embedder().zip(self.space()).context("there is no embedding model")?;
        let (store, owner) = (&meter.store, &meter.spender.owner);
        let cached = store.cached_embeddings(owner, &space, texts).await?;
        let mut seen = HashSet::new();
        let missing = texts
            .iter()
            .zip(&cached)
            .filter(|(text, vector)| vector.is_none() && seen.insert(*text));
        let missing: Vec<String> = missing.map(|(text, _)| text.clone()).collect();
        let mut made = HashMap::new();
        for batch in missing.chunks(BATCH) {
            let vectors = embed_batch(embedder, meter, purpose, batch).await?;
            ensure!(
                vectors.len() == batch.len(),
                "the embedding model gave {} vectors for {} texts",
                vectors.len(),
                batch.len()
            );
            let vectors = batch.iter().cloned().zip(vectors.into_iter().map(unit)).collect();
            store.cache_embeddings(owner, &space, &vectors).await?;
            made.extend(vectors);
        }
        let vector = |(text, cached): (&String, Option<Vec<f32>>)| {
            cached.or_else(|| made.get(text).cloned()).unwrap_or_default()
        };
        Ok(texts.iter().zip(cached).map(vector).collect())
    }
}

async fn embed_batch(
    embedder: &dyn Embedder,
    meter: &Meter,
    purpose: &'static str,
    texts: &[String],
) -> Result<Vec<Vec<f32>>> {
    let charge = Charge { model: embedder.name(), purpose, counts_tokens: false };
    let ticket = meter.reserve(charge, texts.iter().map(|text| tokens(text)).sum(), 0).await?;
    let mut tried = 0;
    let embedded = loop {
        let embedded = embedder.embed(texts).await;
        tried += 1;
        match embedded
            .as_ref()
            .err()
            .and_then(|fault| fault.pause(tried - 1))
            .filter(|_| tried < TRIES)
        {
            Some(pause) => tokio::time::sleep(pause).await,
            None => break embedded,
        }
    };
    if let Ok(embedding) = &embedded {
        meter.count(&ticket, Tokens { input: embedding.tokens, ..Tokens::default() });
    }
    meter.settle(ticket, embedded.is_ok()).await;
    embedded.map(|embedding| embedding.vectors).map_err(|fault| fault.into_error(&embedder.name()))
}
