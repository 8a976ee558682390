// Plan mode for Pi's own tools. `--tools` would not do: newer releases keep that choice in the session for good.
const READING_TOOLS = ["read", "grep", "find", "ls"];

export default function readOnly(pi) {
  pi.on("tool_call", ({ toolName }) =>
    READING_TOOLS.includes(toolName) ? undefined : { block: true, reason: "Plan mode is on, so only reading is allowed." },
  );
}
