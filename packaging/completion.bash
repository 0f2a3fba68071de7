# Bash completion for xtrack's programs. Options come from each program's --help, so they cannot drift.

_xtrack_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_xtrack_offer_pids() {
	local folders=(/proc/[0-9]*)
	_xtrack_offer -W "${folders[*]#/proc/}"
}

_xtrack() {
	local program=$1 word=$2 previous=$3
	COMPREPLY=()
	case ${program##*/}:$previous in
	*:--unwinder) _xtrack_offer -W 'cached libunwind verify' ;;
	*:--flamegraph-cost-type) _xtrack_offer -W 'allocations temporary peak leaked' ;;
	*:--ledger) _xtrack_offer -W 'heap mapped' ;;
	*:--goal) _xtrack_offer -W 'memory time' ;;
	*:--budget)
		compopt -o nospace 2>/dev/null
		_xtrack_offer -W 'allocations= temporary= peak= leaked='
		;;
	xtrack:--tunable)
		compopt -o nospace 2>/dev/null
		_xtrack_offer -S = -W "$("$program" --list-tunables | grep -oE '^ *glibc\.[a-z0-9_.]+')"
		;;
	xtrack:-p | xtrack:--pid) _xtrack_offer_pids ;;
	xtrack:-o | xtrack:--output | xtrack:-a | xtrack:--analyze | xtrack:-i | xtrack:--interpret) ;;
	*)
		if [[ $word == -* ]]; then
			_xtrack_offer -W "$("$program" --help | grep -E '^ +-' | grep -oE -- '--[a-z][a-z-]+')"
		elif [[ ${program##*/} == xtrack_meminfo ]]; then
			_xtrack_offer_pids
		elif [[ ${program##*/} =~ ^xtrack(_tune)?$ && $word != */* && $COMP_CWORD == 1 ]]; then
			_xtrack_offer -c
		fi
		;;
	esac
}

complete -o default -F _xtrack xtrack xtrack_print xtrack_tui xtrack_meminfo xtrack_tune
