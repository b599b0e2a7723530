//! Applies the rules for tools to each call in a request's body or in a WebSocket message.

use std::sync::Arc;

use audit::Event;
use futures_util::future::BoxFuture;
use policy::{NetworkRules, Refusal, Request, ToolVerdict, VENDOR};

use super::{
    json::Unreadable,
    mcp::{self, ToolCall},
    vendor,
};
use crate::{
    context::{approval::ask_user, caller::Caller},
    failure::Failure,
    http::websocket::MessageCheck,
};

/// Judges what one request sends to one server that has tools.
pub(in crate::handlers) struct Inspector {
    caller: Arc<Caller>,
    request: Request,
    /// The name of an MCP server, or [`VENDOR`] for a model's API.
    server: String,
}

impl Inspector {
    /// Returns `None` if the request cannot call a tool that the rules bear on.
    pub(in crate::handlers) fn for_request(
        caller: &Arc<Caller>,
        request: &Request,
    ) -> Option<Self> {
        let rules = &caller.context.settings().rules;
        let server = rules.tool_server(&caller.host, caller.port, request)?;
        if server == VENDOR && rules.tools.allows_all_of(VENDOR) {
            return None;
        }
        Some(Self { caller: caller.clone(), request: request.clone(), server: server.to_owned() })
    }

    /// Says whether the server is an MCP server, and not a model's API.
    pub(super) fn is_for_mcp_server(&self) -> bool {
        self.server != VENDOR
    }

    /// Says whether the server's URL is that of MCP's older transport.
    pub(super) fn server_uses_event_stream(&self) -> bool {
        let servers = &self.caller.context.settings().rules.tools.servers;
        servers.iter().any(|(name, url)| name.as_str() == self.server && url.is_event_stream())
    }

    /// Judges and logs each call in `body`. It fails at the first that is not allowed.
    pub(super) async fn judge(&self, body: &[u8]) -> Result<(), Failure> {
        let calls = self.find_calls(body).map_err(|Unreadable| self.unreadable_body())?;
        for call in calls {
            self.authorize(&call).await?;
            let event = Event::Tool { server: self.server.clone(), tool: call.tool };
            self.caller.context.record(event)?;
        }
        Ok(())
    }

    /// Makes the refusal for a body in which calls cannot be looked for.
    pub(super) fn unreadable_body(&self) -> Failure {
        let refusal = Refusal::new(
            "its body is not plain JSON, so the tools that it calls cannot be checked",
        );
        if self.is_for_mcp_server() {
            return refusal.into();
        }
        refusal.with_list_entry("tools.allow", &VENDOR).with_option("--tool vendor").into()
    }

    fn find_calls(&self, body: &[u8]) -> Result<Vec<ToolCall>, Unreadable> {
        if body.is_empty() {
            return Ok(Vec::new());
        }
        if self.is_for_mcp_server() {
            return mcp::find_calls(body);
        }
        let tools = vendor::find_tools(body)?;
        Ok(tools.into_iter().map(|tool| ToolCall { tool, arguments: String::new() }).collect())
    }

    async fn authorize(&self, ToolCall { tool, arguments }: &ToolCall) -> Result<(), Failure> {
        let server = &self.server;
        self.caller.context.settings().rules.bounds.check_tool(server, tool)?;
        let verdict = self.caller.context.settings().rules.tools.check(server, tool);
        match verdict {
            ToolVerdict::Allow => Ok(()),
            ToolVerdict::Refuse(refusal) => Err(refusal.into()),
            ToolVerdict::Ask(if_unanswered) => {
                let description = format!("the tool {server}/{tool} {arguments}");
                let is_allowed =
                    |rules: &NetworkRules| rules.tools.check(server, tool) == ToolVerdict::Allow;
                ask_user(&self.caller, &description, if_unanswered, is_allowed).await
            }
        }
    }
}

impl MessageCheck for Inspector {
    fn allows<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Err(failure) = self.judge(message).await else { return true };
            self.caller.report(Some(&self.request), &failure);
            false
        })
    }
}
