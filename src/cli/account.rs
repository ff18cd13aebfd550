//! Which account, region and stack a command works in.

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_dynamodb::config::SharedCredentialsProvider;

use super::output::{Stop, for_shell};
use crate::aws::{Clients, Stack};
use crate::load::Ledger;

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "AWS, for all commands but local")]
pub(super) struct Flags {
    /// A deployed stack, whose table and work bucket are then the defaults
    #[arg(long, global = true, value_name = "NAME")]
    stack: Option<String>,

    /// The profile to use, in place of AWS_PROFILE and of any credentials in the environment
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,

    /// The region, in place of AWS_REGION
    #[arg(long, global = true, value_name = "NAME", value_parser = parse_region)]
    region: Option<String>,

    /// The address of every service, in place of AWS_ENDPOINT_URL
    #[arg(long, global = true, value_name = "URL", value_parser = parse_url)]
    endpoint_url: Option<String>,
}

fn parse_region(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    is_name.then(|| text.to_owned()).ok_or("expected a region such as us-east-1")
}

fn parse_url(text: &str) -> Result<String, &'static str> {
    let is_url = text.starts_with("http://") || text.starts_with("https://");
    is_url.then(|| text.to_owned()).ok_or("expected a URL such as http://127.0.0.1:4577")
}

pub(super) struct Account {
    pub(super) clients: Clients,
    /// The account's flags, each after a space, to append to a command that is printed for the user to run.
    pub(super) flags: String,
    pub(super) stack: Option<Stack>,
    /// The table of the files to which no flag or rule gives one.
    pub(super) default_table: Option<String>,
}

impl Flags {
    pub(super) async fn open(self) -> Result<Account, Stop> {
        let given = [("profile", &self.profile), ("region", &self.region), ("endpoint-url", &self.endpoint_url)];
        let flags = given
            .iter()
            .filter_map(|(flag, value)| Some(format!(" --{flag} {}", for_shell(value.as_ref()?))))
            .collect();
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(profile) = &self.profile {
            loader = loader.profile_name(profile);
        }
        if let Some(region) = self.region {
            loader = loader.region(Region::new(region));
        }
        if let Some(url) = self.endpoint_url {
            loader = loader.endpoint_url(url);
        }
        let mut config = loader.load().await;
        let region = config.region().cloned();
        region
            .as_ref()
            .ok_or_else(|| Stop::usage("no region is set; use --region, AWS_REGION or a profile that has one"))?;
        // The SDK would prefer keys in the environment, which may be those of another account.
        if let Some(profile) = self.profile {
            let provider = ProfileFileCredentialsProvider::builder().profile_name(profile);
            let provider = provider.configure(&ProviderConfig::without_region().with_region(region)).build();
            config = config.into_builder().credentials_provider(SharedCredentialsProvider::new(provider)).build();
        }
        let clients = Clients::new(&config);
        let Some(name) = self.stack else { return Ok(Account { clients, flags, stack: None, default_table: None }) };
        let stack = Stack::describe(&clients, &name).await?;
        if !["Table", "WorkBucket"].iter().all(|output| stack.outputs.contains_key(*output)) {
            return Err(Stop::usage(format!("stack {name} is not Riffle's, or is not deployed yet")));
        }
        Ok(Account { clients, flags, default_table: stack.outputs.get("Table").cloned(), stack: Some(stack) })
    }
}

impl Account {
    pub(super) fn output(&self, name: &str) -> Option<String> {
        self.stack.as_ref()?.outputs.get(name).cloned()
    }

    pub(super) fn table(&self, given: Option<String>) -> Result<String, Stop> {
        given.or(self.default_table.clone()).ok_or_else(|| Stop::usage("no table is named; set --table or --stack"))
    }

    pub(super) fn work_bucket(&self, given: Option<String>) -> Option<String> {
        given.or(self.output("WorkBucket")).or(std::env::var("RIFFLE_WORK_BUCKET").ok().filter(|it| !it.is_empty()))
    }

    pub(super) fn ledger(&self, given: Option<String>) -> Result<Ledger, Stop> {
        let none = || Stop::usage("no work bucket is named; set --work-bucket, --stack or RIFFLE_WORK_BUCKET");
        Ledger::new(&self.clients, &self.work_bucket(given).ok_or_else(none)?).map_err(Stop::usage)
    }
}
