"""One blueprint on several engines. The public names are in `stretto_blueprint`."""
