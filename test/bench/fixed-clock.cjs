// Preloaded into a measured process, since date folders and some messages hold the time of writing.
const NOW_MS = Date.parse("2026-02-01T12:00:00Z");
Date.now = () => NOW_MS;
