# For the tests that are shell scripts. Source it after scripts/common.sh.
# shellcheck shell=bash

failed=()

# expect NAME STATUS PATTERN COMMAND...: the pattern is Perl's, for all that the command prints.
expect() {
    local output status=0
    output=$("${@:4}" 2>&1 </dev/null) || status=$?
    if ((status == $2)) && grep -qzP -- "$3" <<<"$output"; then
        echo "passed: $1"
    else
        printf 'FAILED: %s, with status %s\n%s\n' "$1" $status "$output"
        failed+=("$1")
    fi
}

report_failures() {
    ((${#failed[@]})) || { announce "All tests passed" && return; }
    announce "Failed:"
    printf '%s\n' "${failed[@]}"
    return 1
}
