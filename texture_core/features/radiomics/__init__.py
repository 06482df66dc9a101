"""The steps and the statistics of IBSI's radiomics."""
