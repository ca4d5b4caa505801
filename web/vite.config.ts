import { defineConfig } from "vite";

// The Host header is left as it is, because Consort refuses an Origin that differs from it.
const consort = { target: process.env.CONSORT_URL ?? "http://127.0.0.1:8787", ws: true };

export default defineConfig({
  build: { modulePreload: { polyfill: false }, reportCompressedSize: false },
  server: { proxy: { "/api": consort, "/agents": consort, "/files": consort } },
});
