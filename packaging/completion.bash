# Bash completion for xtrack's programs. Options come from each program's --help, so they cannot drift.

_xtrack_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_xtrack_offer_pids() {
	local folders=(/proc/[0-9]*)
	_xtrack_offer -W "${folders[*]#/proc/}"
}

_xtrack_metrics() {
	"${COMP_WORDS[0]}" --help | sed -nE '/^METRIC is /{s/^METRIC is |,| or\b|\.$//gp}'
}

# Whether the program that xtrack is to run has been named already.
_xtrack_has_program() {
	local index
	for ((index = 1; index < COMP_CWORD; index++)); do
		case ${COMP_WORDS[index]} in
		-[op] | --output | --output-file | --pid | --delay | --duration | --max-trace-size | --tunable | --unwinder | \
			--rotate-every | --rotate-size | --keep)
			[[ ${COMP_WORDS[index + 1]} == = ]] || ((index++))
			;;
		= | :) ((index++)) ;;
		-*) ;;
		*) return 0 ;;
		esac
	done
	return 1
}

_xtrack() {
	local program=$1 word=$2 previous=$3
	COMPREPLY=()
	if [[ ${program##*/} == xtrack ]] && _xtrack_has_program; then
		return
	fi
	case ${program##*/}:$previous in
	*:--unwinder) _xtrack_offer -W 'cached libunwind verify' ;;
	*:--flamegraph-cost-type) _xtrack_offer -W "$(_xtrack_metrics)" ;;
	*:--ledger) _xtrack_offer -W 'heap mapped' ;;
	*:--goal) _xtrack_offer -W 'memory time' ;;
	*:--budget)
		compopt -o nospace 2>/dev/null
		_xtrack_offer -S = -W "$(_xtrack_metrics)"
		;;
	xtrack:--tunable)
		compopt -o nospace 2>/dev/null
		_xtrack_offer -S = -W "$("$program" --list-tunables | grep -oE '^ *glibc\.[a-z0-9_.]+')"
		;;
	xtrack:-p | xtrack:--pid) _xtrack_offer_pids ;;
	xtrack:--delay | xtrack:--duration | xtrack:--max-trace-size | xtrack:--rotate-* | xtrack:--keep | xtrack:=) ;;
	xtrack:-o | xtrack:--output | xtrack:-a | xtrack:--analyze | xtrack:-i | xtrack:--interpret) ;;
	*)
		if [[ $word == -* ]]; then
			_xtrack_offer -W "$("$program" --help | grep -E '^ +-' | grep -oE -- '--[a-z][a-z-]+')"
		elif [[ ${program##*/} == xtrack_meminfo ]]; then
			_xtrack_offer_pids
		elif [[ $word != */* && (${program##*/} == xtrack || ${program##*/}:$COMP_CWORD == xtrack_tune:1) ]]; then
			_xtrack_offer -c
		fi
		;;
	esac
}

complete -o default -F _xtrack xtrack xtrack_print xtrack_tui xtrack_serve xtrack_meminfo xtrack_tune
