// Gives Pi echo's tools and no others. Calls travel as extension dialogs, so they need no channel beyond stdio.
import { readFileSync } from "node:fs";
import { join } from "node:path";

const read = (name) => readFileSync(join(process.env.ECHO_BRIDGE_DIR, name), "utf8");

export default function bridge(pi) {
  const tools = JSON.parse(read("tools.json"));
  let instructions = read("instructions.md");

  for (const { name, tool, description, schema } of tools) {
    pi.registerTool({
      name,
      label: tool,
      description,
      parameters: schema,
      async execute(_callId, args, signal, _onUpdate, context) {
        const reply = await context.ui.input("echo-bridge/call", JSON.stringify({ tool, args }), { signal });
        if (reply === undefined) throw new Error("FAILED: The turn has ended.");
        const { succeeded, text, image } = JSON.parse(reply);
        if (!succeeded) throw new Error(text);
        return { content: [{ type: "text", text }, ...(image ? [image] : [])], details: {} };
      },
    });
  }

  pi.on("tool_call", ({ toolName }) =>
    tools.some(({ name }) => name === toolName) ? undefined : { block: true, reason: "Only echo's tools may run." },
  );

  pi.on("before_agent_start", () => {
    try {
      instructions = read("instructions.md");
    } catch {
      // After an exception Pi would use its own prompt, which names local directories.
    }
    return { systemPrompt: instructions };
  });

  pi.on("session_start", (_event, context) => {
    context.ui.setStatus("echo-bridge/tools", JSON.stringify(pi.getActiveTools()));
  });
}
