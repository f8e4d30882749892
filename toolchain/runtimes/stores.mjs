// Stands in for the ASSETS and KV services while a Worker is metered, and counts their calls.

const values = new Map();
let calls = 0;

export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    if (url.pathname === "/calls") return new Response(String(calls));
    calls += 1;
    if (!url.searchParams.has("urlencoded")) return env.DISK.fetch(url); // workerd marks KV calls so
    if (request.method === "PUT") {
      values.set(url.pathname, await request.arrayBuffer());
      return new Response();
    }
    return new Response(values.get(url.pathname), { status: values.has(url.pathname) ? 200 : 404 });
  },
};
