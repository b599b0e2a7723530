//! Copies files into and out of a sandbox, in bounded memory.

use std::io::{self, Read, Write};

use flate2::read::MultiGzDecoder;
use serde_json::{Value, json};

use crate::{
    error::{ApiError, Result},
    http::{
        call::{Call, Head, Limited},
        multipart::Form,
        reply::Reply,
    },
    sandboxes::session::Session,
};

const PIECE_BYTES: usize = 64 << 10;
/// A file up to this size is read before the old one is touched, so a bad request leaves that whole.
const HELD_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 10_000;

pub(super) fn download(session: &Session, head: &Head) -> Result<Reply> {
    let path = session.defaults.resolve(&head.query("path").ok_or_else(no_path)?)?;
    let mut file = session.sandbox.open(path)?;
    // An error must come before the status does.
    let mut piece = read_piece(&mut file)?;
    // A browser must not run a sandbox's file as a page of the server's.
    let reply = Reply::stream("application/octet-stream", move |body| {
        while !piece.is_empty() && body.send(piece) {
            match read_piece(&mut file) {
                Ok(next) => piece = next,
                Err(error) => return body.abort(error),
            }
        }
    });
    Ok(reply.header("x-content-type-options", "nosniff"))
}

/// The body is one file, or a form of several.
pub(super) fn upload(session: &Session, call: &mut Call) -> Result<Reply> {
    let Call { head, body } = call;
    if head.0.headers.keys().any(|name| name.as_str().starts_with("x-metadata-")) {
        return Err(ApiError::unsupported("metadata on files"));
    }
    let limit = body.limit;
    let mut content: Box<dyn Read> = match head.header("content-encoding") {
        None | Some("identity") => Box::new(body),
        Some("gzip") => Box::new(Limited::new(MultiGzDecoder::new(body), limit)),
        Some(other) => return Err(ApiError::unsupported(format!("the encoding {other}"))),
    };
    let path = head.query("path");
    let content_type = head.header("content-type").unwrap_or_default();
    if !content_type.starts_with("multipart/") {
        return Ok(Reply::ok(&json!([write(session, &path.ok_or_else(no_path)?, &mut content)?])));
    }

    // A signature covers the query's path, so the form may choose paths only if that is empty.
    let path = path.filter(|path| !path.is_empty());
    let mut form = Form::new(content, content_type)?;
    let mut written = Vec::new();
    while let Some(part) = form.next_part()? {
        let Some(name) = part.file_name else { continue };
        if written.len() >= MAX_FILES {
            return Err(ApiError::invalid(format!("a form may hold {MAX_FILES} files at most")));
        }
        written.push(write(session, path.as_ref().unwrap_or(&name), &mut form)?);
    }
    if written.is_empty() {
        return Err(ApiError::invalid("the form holds no file with a name"));
    }
    Ok(Reply::ok(&written.into()))
}

fn write(session: &Session, path: &str, content: &mut dyn Read) -> Result<Value> {
    let path = session.defaults.resolve(path)?;
    let mut start = Vec::new();
    content.take(HELD_BYTES + 1).read_to_end(&mut start)?;
    let mut file = session.sandbox.create(&path)?;
    file.write_all(&start)?;
    io::copy(content, &mut file)?;
    file.finish()?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(json!({ "name": name, "path": path.to_string_lossy(), "type": "file" }))
}

/// Returns nothing at the end of the file.
fn read_piece(file: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut piece = vec![0; PIECE_BYTES];
    let length = file.read(&mut piece)?;
    piece.truncate(length);
    Ok(piece)
}

fn no_path() -> ApiError {
    ApiError::invalid("the request names no `path`")
}
