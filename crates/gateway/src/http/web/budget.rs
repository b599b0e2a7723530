//! Charges each read under `--web` to the sandbox's budget, and asks the user once that is spent.

use audit::Event;
use policy::{NetworkRules, Refusal};

use crate::{
    context::{approval, caller::Caller},
    failure::Failure,
};

/// Adds `bytes` to what the sandbox has sent, if the budget or the user allows that. `request` is the
/// line that the user is shown. Nothing about the request may leave before this has succeeded, not
/// even the look-up of its host.
///
/// One thread serves all requests, and nothing is awaited between the last check and the charge. So
/// two requests cannot both take the same last bytes.
pub(in crate::http) async fn charge(
    caller: &Caller,
    bytes: u64,
    request: &str,
) -> Result<(), Failure> {
    let context = &caller.context;
    let total_if_sent = || Ok::<_, Failure>(context.host_services.web_bytes_sent()? + bytes);

    let budget = context.settings().rules.web_budget;
    let needed = total_if_sent()?;
    if needed > budget.0 {
        context.settings().rules.bounds.check_web_bytes(needed)?;
        // The sandbox's own text comes last, where it cannot push ours out of sight.
        let description = format!("{bytes} bytes past the web budget of {budget}: {request}");
        let if_unanswered = Refusal::new(format!(
            "--web has used up its budget of {budget}, and nobody approved more"
        ))
        .with_setting(format!("network.web_budget = \"{}\"", budget.raised_for(needed)));
        let fits =
            |rules: &NetworkRules| total_if_sent().is_ok_and(|total| total <= rules.web_budget.0);
        approval::ask_user(caller, &description, if_unanswered, fits).await?;
    }

    let total = total_if_sent()?;
    context.settings().rules.bounds.check_web_bytes(total)?;
    context.host_services.save_web_bytes_sent(total)?;
    context.record(Event::WebRead { host: caller.host.to_string(), bytes, total })
}
