//! What outlives the stack unless its owner has chosen otherwise.

use anyhow::{Context, Result};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::PointInTimeRecoverySpecification;
use aws_sdk_s3::error::ProvideErrorMetadata;
use serde::Deserialize;

use super::Bucket;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Data {
    table: String,
    bucket: String,
    secret: String,
}

impl Data {
    /// Passes over what an earlier try has erased.
    pub async fn erase(self, config: &SdkConfig) -> Result<()> {
        Bucket::new(config, self.bucket).destroy().await?;
        let dynamodb = aws_sdk_dynamodb::Client::new(config);
        // With recovery on, DynamoDB keeps a backup of a deleted table for 35 days.
        let off = PointInTimeRecoverySpecification::builder()
            .point_in_time_recovery_enabled(false)
            .build()?;
        let backups = dynamodb
            .update_continuous_backups()
            .table_name(&self.table)
            .point_in_time_recovery_specification(off);
        unless_gone(backups.send().await).context("ending the table's backups")?;
        unless_gone(dynamodb.delete_table().table_name(&self.table).send().await)
            .context("deleting the table")?;
        let secret =
            aws_sdk_secretsmanager::Client::new(config).delete_secret().secret_id(self.secret);
        unless_gone(secret.force_delete_without_recovery(true).send().await)
            .context("deleting the pepper")?;
        Ok(())
    }
}

pub(super) fn unless_gone<T, E: ProvideErrorMetadata>(sent: Result<T, E>) -> Result<Option<T>, E> {
    let gone = ["NoSuchBucket", "ResourceNotFoundException", "TableNotFoundException"];
    match sent {
        Err(error) if error.code().is_some_and(|code| gone.contains(&code)) => Ok(None),
        sent => sent.map(Some),
    }
}
