# Real coding agents and a real model. Needs Linux, micromamba and about 3 GB; CI doesn't run it.
LIVE := $(CURDIR)/.live
LIVE_AGENTS := @earendil-works/pi-coding-agent@1.11.0 @openai/codex@0.177.4 @anthropic-ai/claude-code@2.1.358
LIVE_MODEL := HuggingFaceTB/SmolLM2-135M-Instruct
LIVE_CONDA := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix
LIVE_ARCH := $(if $(filter aarch64,$(shell uname -m)),arm64,x64)

.PHONY: test-live

test-live: install $(LIVE)/bin/claude $(LIVE)/llama/bin/llama-server $(LIVE)/model.gguf
	tests/live/isolated.sh $(BIN)/pytest tests/live $(LIVE_OPTIONS)

# Pi searches with ripgrep and fd, and would download them.
$(LIVE)/node/bin/rg:
	$(LIVE_CONDA) $(LIVE)/node nodejs=22 ripgrep fd-find

# No install script runs, so Claude Code's own binary is linked by hand.
$(LIVE)/bin/claude: tests/live/targets.mk | $(LIVE)/node/bin/rg
	PATH="$(LIVE)/node/bin:$$PATH" npm install --prefix $(LIVE)/agents --silent --ignore-scripts \
		--no-audit --no-fund --no-update-notifier $(LIVE_AGENTS)
	mkdir -p $(@D)
	ln -sf $(LIVE)/agents/node_modules/.bin/pi $(LIVE)/agents/node_modules/.bin/codex $(@D)
	ln -sf $(LIVE)/agents/node_modules/@anthropic-ai/claude-code-linux-$(LIVE_ARCH)/claude $@
	touch $@

$(LIVE)/llama/bin/llama-server:
	$(LIVE_CONDA) $(LIVE)/llama 'llama.cpp=*=cpu*'

$(LIVE)/model.gguf: tests/live/convert_model.py | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(LIVE)/python
	$(UV) pip install --quiet --python $(LIVE)/python gguf huggingface_hub numpy safetensors
	HF_HOME=$(LIVE)/hub HF_HUB_DISABLE_TELEMETRY=1 $(LIVE)/python/bin/python $< $(LIVE_MODEL) $@
