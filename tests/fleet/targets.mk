.PHONY: test-hosts

# In user, network and mount namespaces of its own, so it needs no root and touches none of the machine's network.
test-hosts: install
	unshare --map-root-user --net --mount $(BIN)/pytest tests/fleet/on_hosts.py
