#!/bin/sh
# Runs a program that knows nothing of BOINC under a BOINC client. The words between @ signs are filled in.
seconds=$1 bytes=$2 client=$PPID

fail() {
    echo "gridloom: $2" >&2
    exit "$1"
}

signal() {
    kill -s "$1" -- "-$program" || kill -s "$1" "$program"
}

# The client leaves one order at a time at the start of this file, after a byte that says whether it is unread.
take_order() {
    order=$(dd if=boinc_mmap_file bs=16 count=1 | tr '\000\001' '.+')
    case $order in
        +*) dd if=/dev/zero of=boinc_mmap_file bs=1 count=1 conv=notrunc ;;
        *) order= ;;
    esac
}

# The time limit is kept here because the client ignores one of under two minutes.
watch() {
    ran=0 step=1 ending=
    while [ -z "$ending" ] && sleep 1; do
        ran=$((ran + step))
        [ ! -f boinc_mmap_file ] || take_order
        case $order in
            '+<suspend'*) step=0 && signal STOP ;;
            '+<resume'*) step=1 && signal CONT ;;
            '+<quit'* | '+<abort'*) ending=ordered ;;
        esac
        kill -0 "$client" && kill -0 $$ || ending=ordered
        [ "$ran" -lt "$seconds" ] || ending=late
    done
    : >"ended_$ending"
    signal KILL
}

# A client starts an interrupted task again in the same folder.
rm -rf out work ended_* && mkdir work && cp in work/in@copies@ && chmod +x work/@program@ || fail 1 "no room to work"

# Where it exists, `timeout` gives the program a process group, so that signals reach its children too.
grouped=
if command -v timeout >/dev/null; then grouped="timeout 999999999"; fi
(cd work && exec $grouped ./@program@@arguments@) &
program=$!
watch >/dev/null 2>&1 &
watcher=$!
wait $program 2>/dev/null
status=$?
kill -s KILL -- $watcher "-$program" 2>/dev/null

[ ! -e ended_ordered ] || exit 0
[ ! -e ended_late ] || fail 124 "the application passed its time limit of $seconds s"
[ $status = 0 ] || fail $status "the application ended with status $status"
[ -f work/out ] || fail 1 "the application wrote no file called out"
[ $(wc -c <work/out) -le "$bytes" ] || fail 1 "the output is over max_output, which is $bytes bytes"
if [ -h work/out ]; then cp work/out out; else mv work/out out; fi || fail 1 "no room for the output"

# Without this file, the client takes a clean exit for an interruption.
: >boinc_finish_called
