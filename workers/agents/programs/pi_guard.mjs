// A Pi extension. Pi has no permissions of its own, so this keeps its tools to what the call was granted.
import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

const MOST_LINKS = 40;
const { folder, readOnly, secret, secretName, workspace, keys, provider } = JSON.parse(process.env.FANFOLD_PI_GUARD);

// Where a path really leads, also if it doesn't exist yet, or is a link to what doesn't.
function real(path, links = 0) {
  if (links > MOST_LINKS) throw new Error(`${path} is a loop of links.`);
  try {
    return realpathSync.native(path);
  } catch {
    const parent = real(dirname(path), links);
    const here = join(parent, basename(path));
    let target;
    try {
      target = readlinkSync(here);
    } catch {
      return here;
    }
    return real(resolve(parent, target), links + 1);
  }
}

function located(given) {
  if (given.startsWith("file://")) return real(fileURLToPath(given));
  return real(resolve(folder, given.replace(/^~(?=\/|$)/, homedir())));
}

const isIn = (path, parent) => relative(parent, path).split(sep)[0] !== "..";
// Most Macs ignore case in names.
const isInAny = (path, parents) => parents.some((parent) => isIn(path.toLowerCase(), parent.toLowerCase()));
const SECRET_NAME = new RegExp(`^(?:${secretName})$`, "is");
const isSecret = (path) =>
  isInAny(path, secret) || relative(folder, path).split(sep).some((name) => SECRET_NAME.test(name));

function problemWith(path, writes) {
  if (!isIn(path, folder)) return "is outside the project";
  if (isSecret(path)) return "holds secrets";
  return writes && isInAny(path, readOnly) && !(workspace && isIn(path, workspace)) ? "is protected" : null;
}

// Each line of a search begins with a path below the searched folder, then ":LINE:" or "-LINE-".
function withoutSecrets(text, searched) {
  const showsSecret = (line) =>
    [...line.matchAll(/[:-]\d+[:-] /g)].some((found) => isSecret(join(searched, line.slice(0, found.index))));
  return text.split("\n").filter((line) => !showsSecret(line)).join("\n");
}

export default function (pi) {
  if (provider) pi.registerProvider("fanfold", provider);

  pi.on("tool_call", ({ toolName, input }) => {
    if (toolName === "bash") {
      input.command = `unset ${[...keys, "FANFOLD_PI_GUARD"].join(" ")}\n${input.command}`;
      return undefined;
    }
    const given = input.path || ".";
    const path = located(given);
    const problem = problemWith(path, toolName === "write" || toolName === "edit");
    if (problem) return { block: true, reason: `${given} ${problem}.` };
    input.path = path; // so that the tool opens what was checked
    return undefined;
  });

  pi.on("tool_result", ({ toolName, input, content }) => {
    if (toolName !== "grep") return undefined;
    const searched = located(input.path || ".");
    return { content: content.map((part) => ({ ...part, text: withoutSecrets(part.text ?? "", searched) })) };
  });
}
