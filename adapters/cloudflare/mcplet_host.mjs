// The JavaScript half of mcplet's bridge. Each call from Python is dear, and each await far more so,
// so these functions do a whole job at once and pass plain bytes.

import { env, waitUntil } from "cloudflare:workers";

const EAGER_BODY = 64 * 1024;
const KV_MS = 500;
const encoder = new TextEncoder();

function join(parts) {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

// Sent with every request, since an isolate can outlive a change of secrets.
function settings() {
  const found = {};
  for (const name in env) {
    // A binding that is no plain value reads as empty, and an empty token locks the server.
    if (name.startsWith("MCP_")) found[name] = typeof env[name] === "object" ? "" : String(env[name]);
  }
  return JSON.stringify([found, "ASSETS" in env, "RATE_LIMIT" in env]);
}

// Lines of settings, method, URL, whether the body follows, and header names and values; a zero byte; the body.
// A large body stays where it is until the app asks for it, which is after auth.
export async function open(request) {
  const isWhole = !request.body || Number(request.headers.get("content-length") ?? Infinity) <= EAGER_BODY;
  let head = `${settings()}\n${request.method}\n${request.url}\n${isWhole ? "whole" : ""}`;
  for (const [name, value] of request.headers) head += `\n${name}\n${value}`;
  const start = encoder.encode(`${head}\0`);
  return isWhole && request.body ? join([start, await request.bytes()]) : start;
}

export function reader(request) {
  const source = request.body.getReader();
  return async () => (await source.read()).value;
}

// `head` has a header's name or value on each line.
export function respond(status, head, body) {
  const headers = new Headers();
  const lines = head.split("\n");
  for (let at = 1; at < lines.length; at += 2) headers.append(lines[at - 1], lines[at]);
  return new Response(body, { status, headers, encodeBody: headers.has("content-encoding") ? "manual" : "automatic" });
}

export function stream(status, head) {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  return {
    response: respond(status, head, readable),
    write: (bytes) => writer.write(bytes).then(() => true, () => false),
    close: () => void writer.close().catch(() => {}),
    abort: () => void writer.abort().catch(() => {}),
  };
}

// Keeps the request alive until the function that this returns is called.
export function hold() {
  const { promise, resolve } = Promise.withResolvers();
  waitUntil(promise);
  return resolve;
}

export function log(line) {
  console.log(line);
}

async function asset(store, path) {
  const response = await store.fetch(`https://assets.invalid/${path}`);
  if (response.status === 200) return response.arrayBuffer();
  await response.body?.cancel();
  if (response.status === 404) return undefined;
  throw new Error(`HTTP ${response.status} for ${path}`);
}

// `paths` has a percent-encoded path on each line.
export function assets(paths) {
  const store = env.ASSETS;
  return Promise.all(paths.split("\n").map((path) => asset(store, path)));
}

async function inTime(work) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${KV_MS} ms`)), KV_MS);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

export async function kvGet(key) {
  return (await inTime(env.RATE_LIMIT.get(key))) ?? "";
}

export function kvPut(key, value, expirationTtl) {
  const writing = env.RATE_LIMIT.put(key, value, { expirationTtl });
  waitUntil(writing.catch(() => {}));
  return inTime(writing);
}

export async function download(url, milliseconds) {
  const response = await fetch(url, { headers: { "user-agent": "mcplet" }, signal: AbortSignal.timeout(milliseconds) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.bytes();
}

const SCHEMES = { RS: "RSASSA-PKCS1-v1_5", PS: "RSA-PSS", ES: "ECDSA", Ed: "Ed25519" };

export async function verify(json, algorithm, signed, signature) {
  const { kty, crv, n, e, x, y } = JSON.parse(json);
  const bits = Number(algorithm.slice(2));
  const scheme = { name: SCHEMES[algorithm.slice(0, 2)], hash: `SHA-${bits}`, namedCurve: crv, saltLength: bits / 8 };
  const options = kty === "OKP" ? { name: scheme.name } : scheme;
  try {
    const key = await crypto.subtle.importKey("jwk", { kty, crv, n, e, x, y }, options, false, ["verify"]);
    return await crypto.subtle.verify(options, key, signature, signed);
  } catch {
    return false; // a key or a signature of the wrong shape
  }
}
