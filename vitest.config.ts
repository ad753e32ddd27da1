import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/offline.ts"],
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
