//! What outlives the stack unless its owner has chosen otherwise, and a table that comes from outside it.

use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::update_continuous_backups::builders::UpdateContinuousBackupsFluentBuilder;
use aws_sdk_dynamodb::types::{
    PointInTimeRecoverySpecification, TimeToLiveSpecification, TimeToLiveStatus,
};
use aws_sdk_s3::error::ProvideErrorMetadata;
use consort_domain::error::{Context, Result};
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
        let dynamodb = Client::new(config);
        // With recovery on, DynamoDB keeps a backup of a deleted table for 35 days.
        unless_gone(backups(&dynamodb, &self.table, false)?.send().await)
            .context("ending the table's backups")?;
        unless_gone(dynamodb.delete_table().table_name(&self.table).send().await)
            .context("deleting the table")?;
        let secret =
            aws_sdk_secretsmanager::Client::new(config).delete_secret().secret_id(self.secret);
        unless_gone(secret.force_delete_without_recovery(true).send().await)
            .context("deleting the pepper")?;
        Ok(())
    }
}

/// DynamoDB restores a table with neither expiry nor backups.
pub async fn tend_restored_table(config: &SdkConfig, table: &str) -> Result<()> {
    let dynamodb = Client::new(config);
    backups(&dynamodb, table, true)?.send().await.context("backing up the restored table")?;
    let expiry =
        dynamodb.describe_time_to_live().table_name(table).send().await?.time_to_live_description;
    if expiry.and_then(|expiry| expiry.time_to_live_status) == Some(TimeToLiveStatus::Disabled) {
        let on =
            TimeToLiveSpecification::builder().attribute_name("expires").enabled(true).build()?;
        dynamodb
            .update_time_to_live()
            .table_name(table)
            .time_to_live_specification(on)
            .send()
            .await?;
    }
    Ok(())
}

fn backups(
    dynamodb: &Client,
    table: &str,
    on: bool,
) -> Result<UpdateContinuousBackupsFluentBuilder> {
    let recovery =
        PointInTimeRecoverySpecification::builder().point_in_time_recovery_enabled(on).build()?;
    Ok(dynamodb
        .update_continuous_backups()
        .table_name(table)
        .point_in_time_recovery_specification(recovery))
}

pub(super) fn unless_gone<T, E: ProvideErrorMetadata>(sent: Result<T, E>) -> Result<Option<T>, E> {
    let gone = ["NoSuchBucket", "ResourceNotFoundException", "TableNotFoundException"];
    match sent {
        Err(error) if error.code().is_some_and(|code| gone.contains(&code)) => Ok(None),
        sent => sent.map(Some),
    }
}
