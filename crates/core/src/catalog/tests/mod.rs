mod mappings;
