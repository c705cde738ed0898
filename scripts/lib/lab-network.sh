# shellcheck shell=bash disable=SC2154  # scripts/lab sets the paths.
# The lab's network namespace: two bridges and no route out. It has no name, so it ends with its last process.
# An ordinary user gets it inside a user namespace, which is why running the lab needs no root.

# process_of NAME: prints the id of one of the lab's processes, if it still runs.
process_of() {
  local pid
  pid=$(cat "$run/$1.pid" 2>/dev/null) || return 1
  # Ids are reused. Each of our processes has the lab's directory in its command line.
  grep -qaF "$run" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

is_running() { process_of "$1" >/dev/null; }

stop_process() {
  local pid
  pid=$(process_of "$1") || return 0
  kill -KILL "$pid" 2>/dev/null || true
  wait_until 20 has_exited "$pid" || die "the lab's $1 process ($pid) did not end"
}

has_exited() { ! grep -qE '^State:\s+[^Z]' "/proc/$1/status" 2>/dev/null; }

# Prints the words that run a command inside the namespace.
network_prefix() {
  local pid
  pid=$(process_of network) || die "the lab is not up; run scripts/lab up"
  echo "nsenter --target $pid --net$( ((EUID == 0)) || echo ' --user --preserve-credentials')"
}

in_network() {
  local prefix
  prefix=$(network_prefix) || exit
  $prefix "$@"
}

start_network() {
  local flags=(--net) guest
  ((EUID == 0)) || flags+=(--map-root-user)
  [[ -w /dev/net/tun ]] || die "cannot use /dev/net/tun; run the lab as root"
  unshare "${flags[@]}" true || die "cannot make a network namespace; allow user namespaces, or run the lab as root"
  # shellcheck disable=SC2016  # The inner shell expands these.
  setsid --fork unshare "${flags[@]}" bash -c 'echo $$ >"$0/network.pid"; exec -a "$0/network" sleep infinity' "$run" \
    </dev/null &>/dev/null {lock}>&-
  wait_until 10 is_running network || die "the lab's network namespace did not start"

  {
    echo 'link add management up type bridge'
    echo 'address add 198.51.100.254/24 dev management'
    echo 'link add fabric up type bridge'
    for guest in "${all_guests[@]}"; do
      echo "tuntap add $guest-eth0 mode tap"
      echo "tuntap add $guest-eth1 mode tap"
      echo "link set $guest-eth0 master management up"
      echo "link set $guest-eth1 master fabric mtu 9000 txqueuelen 10000 up"
    done
  } | in_network ip -batch -
}
