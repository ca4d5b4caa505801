import { defineConfig, type Plugin } from "vite";

// The Host header is left as it is, because Consort refuses an Origin that differs from it.
const consort = { target: process.env.CONSORT_URL ?? "http://127.0.0.1:8787", ws: true };

/** KaTeX has each font in three formats, all of which would be embedded. Browsers need only one. */
const woff2Only: Plugin = {
  name: "woff2-only",
  enforce: "pre",
  transform: (css, id) =>
    id.endsWith("/katex.css")
      ? css.replace(/, url\([^)]+\) format\("(woff|truetype)"\)/g, "")
      : undefined,
};

export default defineConfig({
  plugins: [woff2Only],
  build: {
    // The page's policy refuses a font in a `data:` address.
    assetsInlineLimit: (path) => (path.endsWith(".woff2") ? false : undefined),
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
  },
  server: { proxy: { "/api": consort, "/agents": consort, "/files": consort } },
});
