"""Why a rule behaves differently on synthetic data: experiments, and the evidence to plot."""
