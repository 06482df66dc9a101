// Each part of the page listens for updates of the state, and the first poll sets them going.

import "./commands.js";
import "./progress.js";
import "./status.js";
import { toast } from "./dom.js";
import { update } from "./state.js";
import { keepInSync } from "./sync.js";

addEventListener("error", ({ message }) => toast(message, "bad"));
addEventListener("unhandledrejection", ({ reason }) => toast(String(reason), "bad"));
update();
keepInSync();
