#!/bin/bash
# Runs jobs on three hosts that are network namespaces, launched through a real sshd, over a link
# that is slowed and then cut. Processes are killed and stopped, and the jobs finish without them.
# Last, the hosts share no data but through HDFS and S3, whose servers are in ../shared/servers.
#
#   sudo tests/hosts.sh [BYKEY]        # BYKEY defaults to target/debug/bykey
#
# It needs root, iproute2, OpenSSH's client and server, and says SKIPPED where it cannot run. Its
# addresses, mounts and processes live in namespaces of its own, which reach nothing outside and
# vanish when it ends.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

skip() { echo "SKIPPED tests/hosts.sh: $*" >&2; exit 0; }
fail() { echo "FAILED: $*" >&2; exit 1; }

if [[ $$ != 1 || ${1-} != --isolated ]]; then
    bykey=$(realpath -m "${1:-$(dirname "$0")/../target/debug/bykey}")
    [[ -x $bykey ]] || fail "$bykey is missing; run cargo build"
    [[ $EUID == 0 ]] || skip "it needs root"
    for tool in unshare ip tc ss ssh ssh-keygen sshd; do
        command -v "$tool" >/dev/null || skip "$tool is not installed"
    done
    isolate=(unshare --net --mount --pid --fork --mount-proc --kill-child)
    "${isolate[@]}" sh -c 'ip link add switch type bridge && ip link add port type veth peer name eth0 &&
        tc qdisc add dev port root tbf rate 1mbit burst 32k latency 1s' ||
        skip "this system gives no namespaces, bridges, virtual links or traffic shaping"
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    "${isolate[@]}" bash "$0" --isolated "$bykey" "$work"
    exit
fi

bykey=$2
tests=$(dirname "$(realpath "$0")")
servers=$tests/../../shared/servers
cd "$3"
umask 022
mount -t tmpfs tmpfs /run
mkdir /run/sshd
{ cat /etc/passwd; echo "batch:*:23456:23456::/:/bin/sh"; } >passwd
mount --bind passwd /etc/passwd

address() { echo "192.0.2.$(($1 + 1))"; }
on() { ip netns exec "host$1" "${@:2}"; }

# eventually SECONDS WHAT COMMAND...
eventually() {
    local deadline=$((SECONDS + $1))
    until "${@:3}"; do
        ((SECONDS < deadline)) || fail "not within $1 s: $2"
        sleep 0.1
    done
}

job_processes() {
    for pid in $(ip netns pids "host$1"); do
        if [[ /proc/$pid/exe -ef $bykey ]]; then echo "$pid"; fi
    done
}
# The launcher is the process of host 0 that has no supervisor; the other one there is process 0.
is_supervised() { grep -qz ^BYKEY_SUPERVISOR= "/proc/$1/environ"; }
launcher() { for pid in $(job_processes 0); do is_supervised "$pid" || echo "$pid"; done; }
process_0() { for pid in $(job_processes 0); do ! is_supervised "$pid" || echo "$pid"; done; }
all_ended() { [[ -z $(job_processes 0)$(job_processes 1)$(job_processes 2) ]]; }
listeners() { on "$1" ss -Hltn "sport = :$2" | awk '{ print $4 }'; }
sshd_listens() { [[ -n $(listeners "$1" 22) ]]; }
job_listens() { [[ $(listeners "$1" 4000) == "$(address "$1"):4000" ]]; }

ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f user_key
echo "* $(cat host_key.pub)" >known_hosts
cat >sshd_config <<END
HostKey $PWD/host_key
AuthorizedKeysFile $PWD/user_key.pub
AuthenticationMethods publickey
PermitRootLogin prohibit-password
StrictModes no
PidFile none
SetEnv HOME=$PWD
END
cat >ssh_config <<END
IdentityFile $PWD/user_key
IdentityAgent none
UserKnownHostsFile $PWD/known_hosts
BatchMode yes
END

ip link add switch type bridge
ip link set switch up
for host in 0 1 2; do
    ip netns add "host$host"
    ip link add "port$host" type veth peer name eth0 netns "host$host"
    ip link set "port$host" master switch up
    on $host ip address add "$(address $host)/24" dev eth0
    on $host ip link set eth0 up
    on $host ip link set lo up
    echo "$(address $host):4000" >>hosts
done
# Each host has a directory `private` of its own.
mkdir private
for host in 1 2; do
    on $host unshare --mount sh -c 'mount -t tmpfs tmpfs private && exec "$@"' - \
        "$(command -v sshd)" -D -f "$PWD/sshd_config" -E "$PWD/sshd.log" &
    eventually 10 "sshd listens" sshd_listens $host
done

# The stores start meanwhile. They end with this script's namespaces.
ip link set lo up
start_stores() {
    "$servers/s3-server" start private/s3 >private/s3.env &&
        "$servers/hdfs-cluster" start private/hdfs \
            dfs.namenode.rpc-address=127.0.0.1:8020 dfs.datanode.address=127.0.0.1:9866
}
start_stores &>stores.log &
stores_started=$!

input="rows; it's \$HOME.tsv"
awk 'BEGIN { srand(1); for (i = 0; i < 400000; i++) printf "key%d\t%d\tpayload\n", rand() * 1e6, i }' >"$input"
LC_ALL=C sort -s -k 1,1 "$input" >expected.tsv
sort_job=("$bykey" sort "$input" -k 1 -w 1 -o out.tsv)
launch() { on 0 timeout 120 "${sort_job[@]}" --hosts hosts --remote-shell 'ssh -F ssh_config' "$@"; }

expect_result() {
    cmp out.tsv expected.tsv || fail "$1: the output differs"
    rm out.tsv
    all_ended || fail "$1: a process is left"
    echo "ok: $1"
}

# expect_failure WHAT PATTERN: the job in the background must end so, with no output.
expect_failure() {
    local status=0
    wait $! || status=$?
    [[ $status == 1 ]] || fail "$1: exit status $status: $(cat errors)"
    [[ $(wc -l <errors) == 1 ]] || fail "$1: not one message: $(cat errors)"
    grep -Eq "$2" errors || fail "$1: $(cat errors)"
    [[ ! -e out.tsv ]] || fail "$1: output was committed"
    eventually 10 "$1: every process ends" all_ended
    echo "ok: $1"
}

# expect_recovery WHAT PATTERN: the job in the background must succeed, with such a note.
expect_recovery() {
    wait $! || fail "$1: $(cat errors)"
    grep -Eq "^note: $2" errors || fail "$1: $(cat errors)"
    # A stopped process wakes only now, when the result is in its place.
    for pid in $(job_processes 2); do kill -CONT "$pid" 2>/dev/null || true; done
    eventually 20 "$1: every process ends" all_ended
    if [[ -d out.tsv ]]; then
        [[ $(ls -A out.tsv | wc -l) == 7 ]] || fail "$1: the result holds $(ls -A out.tsv)"
        cat out.tsv/part-* >joined && rm -r out.tsv && mv joined out.tsv
    fi
    [[ ! -e .out.tsv.bykey ]] || fail "$1: staged files are left"
    expect_result "$1"
}

slow_link() { tc qdisc replace dev port2 root tbf rate "$1" burst 32k latency 200ms; }
bytes_to_host_2() { on 2 cat /sys/class/net/eth0/statistics/rx_bytes; }
more_bytes_than() { (($(bytes_to_host_2) > $1)); }

# Starts a job in the background, and returns when rows are crossing to host 2.
launch_until_busy() {
    local before
    before=$(bytes_to_host_2)
    launch "$@" 2>errors &
    eventually 30 "rows reach host 2" more_bytes_than $((before + 200000))
}

launch
expect_result "a launch through ssh"

# The other hosts log in as a user who may read the input and nothing more.
chmod 755 .
cp "$bykey" bykey
for mode in 755 700; do
    on 0 timeout 120 ./bykey sort "$input" -k 1 -w 1 -o parts --parts 6 --overwrite \
        --hosts hosts --remote-shell 'ssh -F ssh_config -l batch'
    [[ $(stat -c %u parts/part-r-00005) == 23456 ]] || fail "another login wrote no part"
    [[ $(stat -c %a parts) == "$mode" ]] || fail "another login: the mode is $(stat -c %a parts)"
    cat parts/part-* >out.tsv
    expect_result "parts written by another login, in a directory of mode $mode"
    chmod 700 parts
done

export BYKEY_SECRET
BYKEY_SECRET=$(head -c 32 /dev/urandom | base64)
scheduled=()
for host in 2 1 0; do
    on $host timeout 120 "${sort_job[@]}" --hosts hosts --process $host &
    scheduled+=($!)
    ((host == 0)) || eventually 10 "process $host listens on its listed address alone" job_listens $host
done
for pid in "${scheduled[@]}"; do wait "$pid"; done
unset BYKEY_SECRET
expect_result "processes that a scheduler starts"

if on 1 "${sort_job[@]}" --hosts hosts 2>errors || ! grep -q 'list that machine first' errors; then
    fail "a launch from the wrong host: $(cat errors)"
fi
echo "ok: a launch from the wrong host"

slow_link 2mbit
start=$SECONDS
launch --peer-timeout 5
((SECONDS - start > 5)) || fail "the slow link did not make the job outlast its timeout"
expect_result "a slow link is not taken for a dead one"

launch_until_busy --peer-timeout 600
kill -KILL "$(launcher)"
wait $! || true
eventually 10 "the others end after their launcher" all_ended
[[ ! -e out.tsv ]] || fail "a killed launcher committed output"
echo "ok: a killed launcher"

host_2="process 2 \($(address 2):4000\)"
without_2="running the job again without $(address 2):4000"

launch_until_busy --peer-timeout 600 --retries 0
kill -KILL "$(job_processes 2)"
eventually 10 "the others end after a killed process" all_ended
expect_failure "a killed process, with no retry" "$host_2 ended"

launch_until_busy --peer-timeout 600
kill -KILL "$(job_processes 2)"
expect_recovery "a killed process" "$host_2 ended.*$without_2"

launch_until_busy --peer-timeout 600 --parts 6
kill -KILL "$(process_0)"
slow_link 1gbit
expect_recovery "a killed process 0" "process 0 .* ended"
slow_link 2mbit

launch_until_busy --peer-timeout 4 --parts 6
kill -STOP "$(job_processes 2)"
expect_recovery "a stopped process" "$host_2 has been silent.*$without_2"

launch_until_busy --peer-timeout 4 --parts 6
ip link set port2 down
expect_recovery "a cut link" ".*$host_2.*$without_2"

launch --peer-timeout 4 2>errors &
expect_recovery "a host that is down" "$host_2 did not.*$without_2"
ip link set port2 up

[[ -d $servers ]] || skip "HDFS and S3: there is no $servers"
# A server that has never run would have to be installed, and nothing outside can be reached here.
wait $stores_started ||
    skip "HDFS and S3 did not start; \`cargo test --test stores\` installs them: $(tail -1 stores.log)"
unset "${!AWS_@}" "${!HADOOP_@}"
source private/s3.env
export HADOOP_CONF_DIR=$PWD/private/hdfs/conf NO_PROXY='*'
hadoop() { "$servers/hdfs-cluster" dfs private/hdfs "$@"; }
ports=(8020 9866 "${AWS_ENDPOINT_URL##*:}")
ip address add 192.0.2.254/24 dev switch
python3 "$tests/relay.py" 192.0.2.254 127.0.0.1 "${ports[@]}" &
for host in 0 1 2; do
    on $host ip neighbour flush all
    on $host python3 "$tests/relay.py" 127.0.0.1 192.0.2.254 "${ports[@]}" &
done
relays() { [[ -n $(listeners "$1" "${ports[2]}") && -n $(ss -Hltn "src 192.0.2.254:${ports[2]}") ]]; }
for host in 0 1 2; do eventually 20 "host $host reaches the stores" relays $host; done
"$bykey" cat "$input" -o hdfs:///rows --parts 3

# between_stores FROM TO FLAG...: only host 0 has the stores' settings and keys.
between_stores() {
    on 0 env -C private timeout 120 "$bykey" sort "$1" -k 1 -w 1 -o "$2" --parts 6 "${@:3}" \
        --hosts ../hosts --remote-shell 'ssh -F ../ssh_config' 2>errors
}

slow_link 1gbit
between_stores hdfs:///rows s3://test/sorted --retries 0 || fail "from HDFS to S3: $(cat errors)"
"$bykey" cat s3://test/sorted -o out.tsv
expect_result "from HDFS to S3, on hosts that share no data"

slow_link 2mbit
before=$(bytes_to_host_2)
between_stores s3://test/sorted hdfs:///sorted --peer-timeout 4 &
eventually 30 "rows reach host 2" more_bytes_than $((before + 200000))
for pid in $(ip netns pids host0) $(job_processes 2); do
    [[ $(tr '\0' ' ' <"/proc/$pid/cmdline") != *$AWS_SECRET_ACCESS_KEY* ]] ||
        fail "the key for S3 is on a command line"
done
ip link set port2 down
wait $! || fail "from S3 to HDFS: $(cat errors)"
grep -q "$without_2" errors || fail "from S3 to HDFS: $(cat errors)"
eventually 20 "every process ends" all_ended
[[ $(hadoop -ls -C /) == $'/rows\n/sorted' ]] || fail "staged files are left on HDFS"
hadoop -cat '/sorted/part-*' >out.tsv
expect_result "from S3 to HDFS, over a link that is cut"
