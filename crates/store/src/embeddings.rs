//! Each owner's cache of embeddings. Sharing one would tell a user what others had embedded.

use std::collections::{HashMap, HashSet};

use aws_sdk_dynamodb::types::AttributeValue;
use consort_domain::error::Result;
use consort_domain::time::DAY;
use serde::Deserialize;

use crate::documents::{float_bytes, floats};
use crate::{Key, Owner, Store, Write, digest};

#[derive(Deserialize)]
struct Row {
    sk: String,
    space: String,
    #[serde(with = "serde_bytes")]
    vector: Vec<u8>,
}

/// The key leaves the model out, so a text's entry can be erased whichever model made it.
fn key(owner: &Owner, text: &str) -> Key {
    Key::new(format!("EMBEDDINGS#{owner}"), digest(text))
}

fn distinct_keys(owner: &Owner, texts: &[String]) -> Vec<Key> {
    texts.iter().map(|text| key(owner, text)).collect::<HashSet<_>>().into_iter().collect()
}

impl Store {
    /// For each of `texts`, its vector if that is cached.
    pub async fn cached_embeddings(
        &self,
        owner: &Owner,
        space: &str,
        texts: &[String],
    ) -> Result<Vec<Option<Vec<f32>>>> {
        let rows: Vec<Row> = self.table.get_all(&distinct_keys(owner, texts)).await?;
        let rows: HashMap<_, _> = rows
            .into_iter()
            .filter(|row| row.space == space)
            .map(|row| (row.sk, row.vector))
            .collect();
        Ok(texts.iter().map(|text| rows.get(&digest(text)).map(|bytes| floats(bytes))).collect())
    }

    pub async fn cache_embeddings(
        &self,
        owner: &Owner,
        space: &str,
        vectors: &HashMap<String, Vec<f32>>,
    ) -> Result<()> {
        let put = |(text, vector): (&String, &Vec<f32>)| {
            let write = Write::put(key(owner, text), &HashMap::from([("space", space)]))?;
            Ok(write
                .with("vector", AttributeValue::B(float_bytes(vector).into()))
                .expiring(self.now() + 30 * DAY))
        };
        self.table.apply_all(vectors.iter().map(put).collect::<Result<_>>()?).await
    }

    pub async fn forget_embeddings(&self, owner: &Owner, texts: &[String]) -> Result<()> {
        self.table
            .apply_all(distinct_keys(owner, texts).into_iter().map(Write::delete).collect())
            .await
    }
}
