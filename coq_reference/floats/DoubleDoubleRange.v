(** * Step 1, for double-double scores *)

From KNN.floats Require Export DoubleDouble.

Definition SumsBelow (limit : R) (s : sums) : Prop :=
  let '(high, low, dropped) := s in
  (Holds Double high /\ Holds Double low /\ Holds Double dropped) /\
  Rabs high <= limit /\ Rabs low <= limit /\ Rabs dropped <= limit.

(** Prove [SumsBelow] from the bounds at hand. *)
Ltac within := numerals; repeat split; lazymatch goal with |- Holds _ _ => auto with floats | _ => lra end.

Lemma sum_size a b : Holds Double a -> Rabs (fl (a + b)) <= Rabs a + 2 * Rabs b /\ Rabs (lost (a + b)) <= Rabs b.
Proof.
  intros H%(rnd_sum_error _ _ b). unfold lost. rewrite (Rabs_minus_sym (a + b)).
  pose proof (near_bounds _ _ _ H). pose proof (Rabs_triang a b). lra.
Qed.

Lemma product_size a b i j : Rabs a <= two i -> Rabs b <= two j -> (0 <= i + j)%Z ->
  Rabs (fl (a * b)) <= two (i + j).
Proof.
  intros. apply rnd_abs_below; [apply holds_two; simpl; lia |].
  rewrite Rabs_mult, bpow_plus. apply Rmult_le_compat; auto with floats.
Qed.

Lemma lost_size x : Rabs (lost x) <= Rabs x.
Proof. unfold lost. rewrite Rabs_minus_sym. pose proof (rnd_sum_error Double 0 x (holds_0 _)) as H. now rewrite Rplus_0_l in H. Qed.

Lemma term_parts_size m g error : Rabs g <= two 451 -> Multiple (-452) g -> Holds Double (lost g) ->
  Holds Double error ->
  let '(high, low, error') := double_double_term m (fl g) (lost g) error in
  SumsBelow (two 906) (high, low, 0) /\ Holds Double error' /\ Rabs error' <= Rabs error + two 906.
Proof.
  intros Hg G Hrest Herror. pose proof (Rle_trans _ _ _ (lost_size g) Hg) as Hlost.
  assert (Hgap : Rabs (fl g) <= two 451) by now apply rnd_abs_below; [apply holds_two |].
  pose proof Rabs_R0. destruct m; cbn [double_double_term SumsBelow].
  2, 3: within.
  - destruct (square_parts (fl g)) as [-> Hlow]; auto with floats.
    assert (Rabs (fl (fl g * fl g)) <= two 902) by now apply (product_size _ _ 451 451).
    assert (Rabs (lost (fl g * fl g)) <= two 902).
    { apply (Rle_trans _ _ _ (lost_size _)). rewrite Rabs_mult, abs_square. apply (term_size Euclidean _ Hgap). }
    assert (Hcross : Rabs (fl (lost g * fl (fl (fl g + fl g) + lost g))) <= two 904).
    { apply (product_size _ _ 451 453); [easy | | easy]. destruct (sum_size (fl g) (fl g)), (sum_size (fl (fl g + fl g)) (lost g));
        auto with floats. rewrite (rnd_exact _ (fl g + fl g)) in * by auto using holds_doubled with floats.
      pose proof (Rabs_triang (fl g) (fl g)). numerals. lra. }
    set (cross := fl (lost g * _)) in *. rewrite two_sum_exact by (subst cross; auto with floats).
    assert (Rabs (fl (Rabs cross * CROSS_TERM_ERROR)) <= two 853).
    { apply (product_size _ _ 904 (-51)); [now rewrite Rabs_Rabsolu | apply Req_le, Rabs_pos_eq, bpow_ge_0 | easy]. }
    destruct (sum_size _ cross Hlow). set (l := lost (_ + cross)) in *.
    destruct (sum_size _ (Rabs l) Herror) as [Hfirst _]. rewrite Rabs_Rabsolu in Hfirst.
    destruct (sum_size (fl (error + Rabs l)) (fl (Rabs cross * CROSS_TERM_ERROR))) as [? _]; [apply rnd_holds |].
    within.
  - assert (Holds Double 1) by now apply (holds_two Double 0). pose proof Rabs_R1.
    cbn [term]. destruct Req_EM_T; within.
Qed.

(** The running sums of a double-double score stay far below the largest double. *)
Theorem double_double_stays_finite : forall m axes x q, Few axes -> Placed x -> Placed q ->
  SumsBelow (two 933) (running_sums m axes x q).
Proof.
  intros * Hdim Hx Hq. enough (H : SumsBelow (dim axes * two 912) (running_sums m axes x q)).
  { destruct running_sums as [[high low] dropped], H. split; [easy |]. constants. lra. }
  clear Hdim. unfold running_sums. induction axes as [| i axes IH] using rev_ind.
  { rewrite dim_nil. cbn [fold_left SumsBelow]. rewrite Rabs_R0. repeat split; auto with floats; lra. }
  rewrite fold_left_app, dim_app, dim_cons, dim_nil. cbn [fold_left]. pose proof (dim_nonneg axes).
  destruct (fold_left _ axes _) as [[high low] dropped], IH as ((Hhigh & Hlow & Hdropped) & IH). unfold add_axis.
  destruct (exact_gap_is (x i) (q i) (proj1 (Hx i)) (proj1 (Hq i))) as [-> Hrest].
  apply (term_parts_size m (Rabs (x i - q i))) in Hdropped;
    rewrite ?Rabs_Rabsolu; auto using placed_gap, placed_gap_size with floats.
  destruct double_double_term as [[t t_low] error], Hdropped as (((Ht & Ht_low & _) & ?) & Herror & ?).
  destruct (fold_of m); cbn [add_double_double].
  - do 3 rewrite two_sum_exact by auto with floats.
    destruct (sum_size high t Hhigh). set (carry := lost (high + t)) in *.
    destruct (sum_size t_low carry Ht_low). set (a := lost (t_low + carry)) in *.
    destruct (sum_size low (fl (t_low + carry)) Hlow). set (b := lost (low + _)) in *.
    destruct (sum_size (Rabs a) (Rabs b)) as [Hboth _]; [subst a carry; auto with floats |].
    rewrite !Rabs_Rabsolu in Hboth. destruct (sum_size error (fl (Rabs a + Rabs b)) Herror) as [? _].
    within.
  - destruct (_ || _)%bool; within.
Qed.
