import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../src/stretto_studio/server/static",
    emptyOutDir: true,
    // The server's Content-Security-Policy has no room for fonts in data: URLs.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
    // Older targets would rewrite light-dark(), which the themes rest on.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
  },
  server: {
    proxy: { "/api": { target: process.env.STRETTO_URL ?? "http://127.0.0.1:8000", changeOrigin: false } },
  },
});
