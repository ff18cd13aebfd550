// The rules that ESLint itself recommends, taken from the installed copy so that no package is needed.

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { argv } from "node:process";

export default [createRequire(realpathSync(argv[1]))("@eslint/js").configs.recommended];
